"""A run's folder. It holds all that `evaluate`, `predict` and `report` need."""

import json
import platform
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from fewview.config.common import STAGES, StageName
from fewview.config.keys import flattened
from fewview.config.recipe import Recipe
from fewview.config.stored import Defaults, stored_recipe, unrecorded_defaults
from fewview.config.user_code import named_files
from fewview.config.version import __version__
from fewview_base.errors import InputError
from fewview_base.typed_files import parse_yaml
from fewview_data.files.location import Location, Where
from fewview_data.store.manifest import Manifest

RECORD = "run.json"
RECIPE = "recipe.yaml"
RESULTS = "results.json"
FORMAT = "fewview-run"
VERSION = 1
OnEpoch = Callable[[str, dict[str, Any]], None]
"""Is given a stage's name and an epoch's metrics. Some epochs have the key `validation`."""
Findings = dict[str, Any]
"""The content of `results.json`, or a part of it."""
LIBRARIES = ("torch", "timm", "ray", "numpy")


def versions() -> dict[str, str]:
    return {"fewview": __version__, "python": platform.python_version()} | {
        name: version(name) for name in LIBRARIES
    }


class RunRecord(BaseModel):
    """What a run was made from."""

    format: str = FORMAT
    version: int = VERSION
    data: str
    fingerprint: str
    manifest: Manifest
    source: str | None = None
    """The run that supplied stages."""
    supplied: tuple[StageName, ...] = ()
    lineage: str = ""
    """Stands for the supplied weights, wherever their run now lies."""
    versions: dict[str, str]
    defaults: Defaults = Field(default_factory=unrecorded_defaults)
    weights: str | None = None
    """Stands for the content of the backbone's weights file."""


class Run:
    def __init__(self, location: Location) -> None:
        self.location = location

    @classmethod
    def open(cls, where: Where) -> "Run":
        run = cls(Location.of(where))
        if not run.exists():
            raise InputError(f"{run.location} is not a run: it has no {RECORD}. `fewview train` makes one")
        return run

    def exists(self) -> bool:
        return self.location.is_dir() and (self.location / RECORD).exists()

    def is_set_up(self) -> bool:
        return self.exists() and (self.location / RECIPE).exists()

    @cached_property
    def record(self) -> RunRecord:
        fields = read_json(self.location / RECORD)
        if not isinstance(fields, dict) or fields.get("format") != FORMAT:
            raise InputError(f"{self.location} is not a run: its {RECORD} is of something else")
        if fields.get("version") != VERSION:
            raise InputError(
                f"{self.location} has run format {fields.get('version')}; upgrade fewview to read it"
            )
        try:
            return RunRecord.model_validate(fields)
        except ValidationError:
            raise InputError(f"{self.location / RECORD} is damaged") from None

    @cached_property
    def recipe(self) -> Recipe:
        file = self.location / RECIPE
        if not isinstance(document := parse_yaml(file.read_bytes(), str(file)), dict):
            raise InputError(f"{file} is damaged")
        recipe = stored_recipe(dict(flattened(document)), self.record.weights)
        for key, _ in named_files(recipe.values()):
            raise InputError(
                f"{file} was edited to name a Python file as its {key}. "
                "A run's own files are never run unasked"
            )
        return recipe

    @property
    def identity(self) -> str:
        """The same for runs whose weights were made the same way, wherever they lie."""
        return f"{self.recipe.stage_key('joint')}-{self.record.fingerprint}-{self.record.lineage}"

    def weights(self, stage: str, refit: bool = False) -> Location:
        """The output of a finished stage."""
        return self.location / "weights" / f"{output_name(stage, refit)}.safetensors"

    def checkpoint(self, name: str) -> Location:
        """All that an unfinished stage needs to go on."""
        return self.location / "checkpoints" / f"{name}.safetensors"

    def metrics(self, name: str) -> Location:
        return self.location / "metrics" / f"{name}.json"

    def finished_stages(self) -> tuple[StageName, ...]:
        return tuple(stage for stage in STAGES if self.weights(stage).exists())

    def history(self, name: str) -> list[dict[str, Any]]:
        """A stage's metrics, one row an epoch."""
        return list(read_json(self.metrics(name))) if self.metrics(name).exists() else []

    def is_evaluated(self) -> bool:
        return (self.location / RESULTS).exists()

    def is_finished(self) -> bool:
        """Evaluated, and no weights have been deleted since."""
        return self.is_evaluated() and all(
            self.weights(stage, refit).exists()
            for stage in (*self.record.supplied, *self.recipe.stages)
            for refit in {False, self.recipe.refit}
        )

    def evaluation(self) -> Findings:
        if not self.is_evaluated():
            raise InputError(f"{self.location} is unfinished: run its `fewview train` command again")
        found = read_json(self.location / RESULTS)
        if not isinstance(found, dict) or not found.keys() >= {"metric", "samples", "results", "networks"}:
            raise InputError(f"{self.location / RESULTS} is damaged")
        return found

    def results(self) -> list[dict[str, Any]]:
        return list(self.evaluation()["results"])


def output_name(stage: str, refit: bool) -> str:
    return f"{stage}-refit" if refit else stage


def read_json(file: Location) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise InputError(f"{file} is damaged") from None


def write_json(file: Location, document: Any, durable: bool = True) -> None:
    file.write_bytes(json.dumps(document, allow_nan=False).encode(), durable)
