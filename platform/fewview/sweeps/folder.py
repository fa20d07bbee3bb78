"""A sweep's folder. Reading one needs neither Ray nor torch, and it need not be finished."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from fewview.config.recipe import Recipe
from fewview.config.stored import Defaults, unrecorded_defaults
from fewview.config.version import __version__
from fewview_base.errors import InputError
from fewview_base.spreadsheets import to_csv
from fewview_data.files.location import Location
from fewview_data.files.names import printable
from fewview_data.store.manifest import model_labelled
from fewview_tune import tables
from fewview_tune.spec import Setting
from fewview_tune.summary import Results
from fewview_tune.trials import Outcome, Trial

MANIFEST = "sweep.json"
TRIAL_TABLE = "trials.parquet"
WINNERS = "winners"


class SweepManifest(BaseModel):
    format: Literal[1] = 1
    name: str
    store: str
    fingerprint: str
    source: str | None
    """The run of --from."""
    source_key: str | None
    metric: str
    spec: dict[str, Any]
    """The sweep file, with the overrides applied."""
    recipe: dict[str, Any]
    """The base recipe's identity."""
    defaults: Defaults = Field(default_factory=unrecorded_defaults)
    keys: list[str]
    base: Setting
    notes: list[str]
    label_model: str | None = None
    camera_names: list[str] = []
    trials: list[Trial]

    def save(self, folder: Location) -> None:
        (folder / MANIFEST).write_bytes(self.model_dump_json(indent=1).encode())


@dataclass(frozen=True)
class Sweep:
    manifest: SweepManifest
    results: Results

    @property
    def store_name(self) -> str:
        return self.manifest.store.rpartition("/")[2]

    @property
    def task(self) -> str:
        return str(self.base_value("task"))

    def base_value(self, key: str) -> Any:
        """A key that only variants change is not on record, and reads as its default."""
        return (Recipe().values() | self.manifest.recipe | self.manifest.base)[key]

    def tables(self) -> list[tuple[list[str], list[list[str]]]]:
        """A row for each setting, where there are several, and every policy's scores."""
        frames = [tables.summary_table(self.results)] if self.results.keys else []
        frames = [self.with_camera_names(frame) for frame in [*frames, tables.policy_table(self.results)]]
        return [(list(frame.columns), frame.to_numpy().tolist()) for frame in frames if not frame.empty]

    def shown(self, key: str, text: str) -> str:
        """A setting's value for a reader. Settings hold camera numbers, and readers get the names."""
        names = self.manifest.camera_names
        if key != "cameras" or not names:
            return text
        return re.sub(r"\d+", lambda number: printable(names[int(number[0])]), text)

    def with_camera_names(self, table: pd.DataFrame) -> pd.DataFrame:
        if "cameras" not in table:
            return table
        return table.assign(cameras=[self.shown("cameras", str(cell)) for cell in table["cameras"]])

    @property
    def notes(self) -> list[str]:
        """What a reader of the tables must know."""
        objectives = {
            f"{outcome.objective['policy']} on the {outcome.objective['network']} network"
            for trial in self.manifest.trials
            if (outcome := self.results.outcomes.get(trial.id)) and outcome.objective
        }
        meaning = f"Scores are {self.manifest.metric} in %, as mean ± standard deviation over seeds."
        if objectives:
            meaning += f" Winners are chosen on validation, by the policy {' or '.join(sorted(objectives))}."
        if self.results.summary["p_value"].notna().any():
            meaning += " p: two-sided t-test against the base, paired by seed, not corrected for many tests."
        if len(versions := {outcome.version for outcome in self.results.outcomes.values()}) > 1:
            meaning += f" The trials come from fewview {' and '.join(sorted(versions))}; see the changelog."
        if model := self.manifest.label_model:
            meaning += f" {model_labelled(model)}"
        return [meaning, *self.manifest.notes]


def is_sweep(location: Location | Path | str) -> bool:
    return (Location.of(location) / MANIFEST).exists()


def read_manifest(folder: Location) -> SweepManifest:
    return _parse(SweepManifest, folder / MANIFEST)


def read_sweep(location: Location | Path | str) -> Sweep:
    folder = Location.of(location)
    if not is_sweep(folder):
        raise InputError(f"{folder} is not a sweep: it has no {MANIFEST}")
    manifest = read_manifest(folder)
    files = (folder / "outcomes").children()
    with ThreadPoolExecutor(16) as pool:  # On S3, each file takes a round trip.
        found = pool.map(lambda file: (file.name.removesuffix(".json"), _parse(Outcome, file)), files)
        return Sweep(manifest, Results(manifest.keys, manifest.trials, dict(found), manifest.base))


def join_sweeps(sweeps: Sequence[Sweep]) -> pd.DataFrame:
    """One table of text with a column for each sweep, named after its store."""
    columns: dict[str, Results] = {}
    for sweep in sweeps:
        name = sweep.store_name
        if sum(other.store_name == name for other in sweeps) > 1:
            name = f"{name} ({len(columns) + 1})"
        columns[name + ", model-labelled" * bool(sweep.manifest.label_model)] = sweep.results
    return tables.joined_table(columns)


def save_outcome(folder: Location, trial: Trial, outcome: Outcome) -> None:
    recorded = outcome.model_copy(update={"version": __version__})
    (folder / "outcomes" / f"{trial.id}.json").write_bytes(recorded.model_dump_json().encode())


def save_tables(folder: Location, sweep: Sweep) -> None:
    results, model = sweep.results, sweep.manifest.label_model
    for name in ("trials", "summary", "policies"):
        table = getattr(results, name).assign(**({"label_model": model} if model else {}))
        (folder / f"{name}.parquet").write_bytes(table.to_parquet(index=False))
        (folder / f"{name}.csv").write_bytes(to_csv(table).encode())
    for name, make in ("summary", tables.summary_table), ("policies", tables.policy_table):
        table = sweep.with_camera_names(make(results))
        (folder / f"{name}.md").write_bytes(tables.to_markdown(table, sweep.notes).encode())
        (folder / f"{name}.tex").write_bytes(tables.to_latex(table, sweep.notes).encode())


def _parse(model: Any, file: Location) -> Any:
    try:
        return model.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise InputError(f"{file} is damaged or from another version: {error.errors()[0]['msg']}") from None
