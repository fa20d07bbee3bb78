"""Checking a training before it costs anything, and setting up its folder. Needs neither Ray nor torch."""

import contextlib
import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from fewview.config.common import HEAD, STAGES, StageName
from fewview.config.keys import flattened
from fewview.config.loading import load_recipe
from fewview.config.origin import short_hash
from fewview.config.recipe import Recipe
from fewview.config.stored import current_defaults, inherited_recipe, resumed_recipe
from fewview.config.user_code import KEPT, is_file, is_kept, unnamed_code_error, without_file_name
from fewview.runs.cameras import with_camera_numbers
from fewview.runs.learnt import LearntSamples, check_unlearnt, learnt_by
from fewview.runs.matching import check_cameras, check_manifest
from fewview.runs.run import RECIPE, RECORD, RESULTS, Run, RunRecord, output_name, versions
from fewview_base.errors import InputError
from fewview_data.files.lease import exclusive
from fewview_data.files.location import Location, Where
from fewview_data.store import Store


@dataclass(frozen=True)
class Plan:
    """All that a worker needs. It pickles small."""

    recipe: Recipe
    store: Store
    out: Location
    source: Location | None
    supplied: tuple[StageName, ...]

    @property
    def run(self) -> Run:
        return Run(self.out)

    def record(self) -> RunRecord:
        lineage = ""
        if self.source and self.supplied:
            source = Run(self.source)
            record = source.record
            made_of = source.recipe.stage_key(self.supplied[-1]), record.fingerprint, record.lineage
            lineage = short_hash(repr(made_of).encode())
        return RunRecord(
            data=str(self.store.location),
            fingerprint=self.store.fingerprint,
            manifest=self.store.manifest,
            source=str(self.source) if self.source else None,
            supplied=self.supplied,
            lineage=lineage,
            versions=versions(),
            defaults=current_defaults(self.recipe),
            weights=self.recipe.identity()["weights"],
        )


def resolve_recipe(name: str | Recipe, overrides: Mapping[str, Any], source: Where | None) -> Recipe:
    """The recipe that a command means. With a source, the task stage is left out unless it is named."""
    recipe = load_recipe(name, overrides)
    if source is None:
        return recipe
    if "stages" not in dict(flattened(overrides)) and recipe.stages == load_recipe(recipe.task).stages:
        recipe = recipe.updated({"stages": recipe.stages[1:]})
    return _inherited(recipe, Run.open(source))


def _inherited(recipe: Recipe, source: Run) -> Recipe:
    return inherited_recipe(recipe, source.recipe, source.record.defaults, _left_out(recipe))


def _left_out(recipe: Recipe) -> tuple[StageName, ...]:
    """The stages before the first one that is trained, whose outputs are still valid."""
    return STAGES[: STAGES.index(recipe.stages[0])] if recipe.stages else STAGES


def plan_run(recipe: Recipe, data: Where | Store, out: Where, source: Where | None = None) -> Plan:
    """Raises InputError for whatever would make the run fail or mislead."""
    store = data if isinstance(data, Store) else Store.open(data)
    earlier, supplier = Run(Location.of(out)), Run.open(source) if source else None
    recipe = with_camera_numbers(_inherited(recipe, supplier) if supplier else recipe, store.manifest)
    if earlier.is_set_up():
        recipe = resumed_recipe(recipe, earlier.recipe.identity(), earlier.record.defaults)
    if not store.manifest.ordered:  # A selector must know which view it is asking for.
        recipe = recipe.updated({"stages": [stage for stage in recipe.stages if stage == "task"]})
    if "aggregator" in recipe.origin.given and not recipe.reads("aggregator"):
        raise InputError(f"aggregator={recipe.aggregator}: the task {recipe.task} has its own pooling")
    check_cameras(recipe, store)
    recipe = recipe.with_code()
    recipe.identity()  # This reads the weights file, and names one that is missing.
    supplied = _supplied(recipe, store, supplier)
    plan = Plan(recipe, store, earlier.location, supplier.location if supplier else None, supplied)
    _check_folder(plan)
    return plan


def _supplied(recipe: Recipe, store: Store, source: Run | None) -> tuple[StageName, ...]:
    left_out = _left_out(recipe)
    if not left_out:
        return ()
    if source is None:
        raise InputError(f"stages={list(recipe.stages)} leaves out the task stage: supply it with --from RUN")
    supplied = tuple(stage for stage in left_out if stage in source.finished_stages())
    if "task" not in supplied:
        raise InputError(f"{source.location} has not finished its task stage")
    check_manifest(source.record.manifest, store.manifest, store.location)
    check_unlearnt(source, store)
    if store.manifest.classes != source.record.manifest.classes:
        raise InputError(f"{store.location} lacks some classes of {source.location}")
    ours, theirs = recipe.identity(), source.recipe.identity()
    for key in [*recipe.identity("network"), *["selector"] * ("selector" in supplied)]:
        if without_file_name(ours[key]) != without_file_name(theirs.get(key)):
            if is_kept(str(theirs.get(key))) and is_file(named := getattr(recipe, key)):
                copy = source.location / "code" / key / theirs[key].split(":", 2)[-1]
                raise InputError(
                    f"{key}={named}: {source.location} was trained with other code. Give {key}={copy}"
                )
            if is_kept(str(theirs.get(key))):
                raise unnamed_code_error(key, theirs[key])
            raise InputError(f"{key}={ours[key]}: {source.location} was trained with {theirs.get(key)}")
    if recipe.refit != source.recipe.refit:
        raise InputError(f"refit={recipe.refit}: {source.location} was trained with {source.recipe.refit}")
    return supplied


def _check_folder(plan: Plan) -> None:
    run = plan.run
    if not run.exists():
        if not plan.out.is_vacant():
            raise InputError(f"{plan.out} is not empty and is not a run; choose another --out")
        return
    if not (plan.out / RECIPE).exists():
        return
    record = plan.record()
    changed = [
        f"{key}={theirs}, not {ours}"
        for key, (theirs, ours) in _changed_keys(plan).items()
        if not (KEPT in str(theirs) and _is_unused(run, key))
    ]
    if changed:
        raise InputError(
            f"{plan.out} holds a run of another recipe ({'; '.join(changed[:4])}); choose another --out"
        )
    if record.fingerprint != run.record.fingerprint:
        raise InputError(
            f"{plan.out} holds a run on other data than {plan.store.location} now has; choose another --out"
        )
    if record.lineage != run.record.lineage:
        raise InputError(f"{plan.out} holds a run that started from other weights; choose another --out")


def _changed_keys(plan: Plan) -> dict[str, tuple[Any, Any]]:
    """For each key in which they differ, the value that the folder holds and that of the plan."""
    ours, theirs = plan.recipe.identity(), plan.run.recipe.identity()
    return {key: (theirs[key], ours[key]) for key in ours if ours[key] != theirs.get(key, ours[key])}


def _is_unused(run: Run, key: str) -> bool:
    """The user may mend their own code as long as the run has made nothing with it."""
    if key == "policies":
        return not run.is_evaluated()
    begun = any(run.metrics(stage).exists() or run.weights(stage).exists() for stage in STAGES[1:])
    return key in ("reward", "selector") and not begun and not run.is_evaluated()


@contextlib.contextmanager
def holding_folder(plan: Plan) -> Iterator[None]:
    """Set up the run as its only writer. A new run that fails in its first epoch leaves the folder empty."""

    def outputs() -> list[Location]:
        return [*(plan.out / "metrics").children(), *(plan.out / "weights").children()]

    with exclusive(plan.out):
        is_new = plan.out.is_vacant()
        set_up(plan)
        supplied = outputs()
        try:
            yield
        except Exception:
            if is_new and outputs() == supplied:
                # In this order, a folder that is only partly emptied is set up again.
                for file in sorted(
                    plan.out.children(), key=lambda file: (file.name != RECIPE, file.name == RECORD)
                ):
                    file.delete()
            raise


def set_up(plan: Plan) -> None:
    """Make the folder a run, or check that it is this one. The caller holds the folder's lease."""
    _check_folder(plan)
    run = plan.run
    if not run.exists():
        (plan.out / RECORD).write_bytes(plan.record().model_dump_json(indent=1).encode())
    if not run.is_finished():
        (plan.out / RESULTS).delete()
    if plan.source:
        source = Run(plan.source)
        head = [HEAD] * ("task" in plan.supplied and source.weights(HEAD, plan.recipe.refit).exists())
        for stage, refit in itertools.product([*plan.supplied, *head], {False, plan.recipe.refit}):
            if not run.weights(stage, refit).exists():
                name = output_name(stage, refit)
                if source.metrics(name).exists():  # A stage with nothing to train has no metrics.
                    _copy(source.metrics(name), run.metrics(name))
                _copy(source.weights(stage, refit), run.weights(stage, refit))
    if not (plan.out / RECIPE).exists():
        learnt = LearntSamples.of_store(plan.store)
        supplied = learnt_by(Run(plan.source), plan.store) if plan.source and plan.supplied else None
        (learnt.joined(supplied) if supplied else learnt).save(run)
    if not (plan.out / RECIPE).exists() or _changed_keys(plan):
        for key, own in plan.recipe.code():
            (plan.out / "code" / key / own.file_name).write_bytes(own.source)
        # This comes last, since it marks the set-up as done.
        (plan.out / RECIPE).write_bytes(plan.recipe.kept().to_yaml().encode())


def _copy(source: Location, target: Location) -> None:
    """Files of a run are replaced but never changed, so a hard link is as good as a copy, and free."""
    if source.local and target.local:
        target.local.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):
            os.link(source.local, target.local)
            return
    target.write_bytes(source.read_bytes())
