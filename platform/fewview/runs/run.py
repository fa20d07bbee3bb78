"""A run's folder. It holds all that `evaluate`, `predict` and `report` need."""

import html
import io
import json
import platform
from collections.abc import Callable
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, ValidationError

from fewview.config.common import HEAD, PARTS, STAGES, StageName
from fewview.config.keys import flattened
from fewview.config.recipe import Recipe
from fewview.config.stored import Defaults, stored_recipe, unrecorded_defaults
from fewview.config.user_code import named_files
from fewview.config.version import __version__
from fewview.runs.shipped import shipped_row
from fewview_base.errors import InputError
from fewview_base.typed_files import parse_yaml
from fewview_data.files.location import Location, Where
from fewview_data.store.manifest import Manifest

if TYPE_CHECKING:
    import pandas as pd

CHOICES = "choices.parquet"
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
    def __init__(self, where: Where) -> None:
        self.location = Location.of(where)

    @classmethod
    def open(cls, where: "Where | Run") -> "Run":
        run = where if isinstance(where, Run) else cls(where)
        if not run.exists():
            raise InputError(f"{run.location} is not a run: it has no {RECORD}. `fewview train` makes one")
        return run

    def __repr__(self) -> str:
        if not self.is_set_up():
            return f"<Run {self.location}: not begun>"
        stages = ", ".join(self.finished_stages()) or "none"
        said = f"<Run {self.location}: {self.recipe.task}, stages done: {stages}"
        if not self.is_evaluated():
            return f"{said}; unfinished>"
        row, metric = shipped_row(self.results()) or self.results()[0], self.evaluation()["metric"]
        return f"{said}; {metric} {row['score']:.1f} from {row['views']:.3g} views ({row['policy']})>"

    def _repr_html_(self) -> str:
        table = self.scores()[["network", "policy", "views", "score"]] if self.is_evaluated() else None
        return f"<p>{html.escape(repr(self))}</p>" + (
            "" if table is None else table.round(2).to_html(index=False)
        )

    def exists(self) -> bool:
        return self.location.is_dir() and (self.location / RECORD).exists()

    def is_set_up(self) -> bool:
        return self.exists() and (self.location / RECIPE).exists()

    @cached_property
    def record(self) -> RunRecord:
        fields = read_json(Run.open(self).location / RECORD)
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
        file = Run.open(self).location / RECIPE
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
        head = [HEAD] * self.metrics(HEAD).exists()
        return self.is_evaluated() and all(
            self.weights(stage, refit).exists()
            for stage in (*self.record.supplied, *head, *self.recipe.stages)
            for refit in {False, self.recipe.refit}
        )

    def evaluation(self) -> Findings:
        if not Run.open(self).is_evaluated():
            raise InputError(f"{self.location} is unfinished: run its `fewview train` command again")
        found = read_json(self.location / RESULTS)
        if not isinstance(found, dict) or not found.keys() >= {"metric", "samples", "results", "networks"}:
            raise InputError(f"{self.location / RESULTS} is damaged")
        return found

    def results(self) -> list[dict[str, Any]]:
        return list(self.evaluation()["results"])

    def advice(self) -> Findings:
        """Which cameras to keep. A run without that study has all its cameras here, and is not certain."""
        cameras = self.recipe.camera_numbers or list(range(self.record.manifest.camera_count))
        return dict(self.evaluation().get("advice", {"cameras": cameras, "certain": False}))

    def scores(self) -> "pd.DataFrame":
        """A row for each network and policy."""
        return data_frame(self.results())

    def epochs(self) -> "pd.DataFrame":
        """A row for each epoch of each stage."""
        return data_frame([{"stage": stage} | row for stage in PARTS for row in self.history(stage)])

    def choices(self) -> "pd.DataFrame":
        """A row for each network, policy, sample and first camera, with the cameras taken and the outcome."""
        import pandas as pd

        if not (file := self.location / CHOICES).exists():
            raise InputError(
                f"{self.location} has no {CHOICES}: it is unfinished, or of a task that has none"
            )
        return pd.read_parquet(io.BytesIO(file.read_bytes()))


def data_frame(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd  # It takes longer to import than some commands take to run.

    return pd.DataFrame(rows)


def output_name(stage: str, refit: bool) -> str:
    return f"{stage}-refit" if refit else stage


def read_json(file: Location) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise InputError(f"{file} is damaged") from None


def write_json(file: Location, document: Any, durable: bool = True) -> None:
    file.write_bytes(json.dumps(document, allow_nan=False).encode(), durable)
