"""A whole sweep: check it, run the trials that are missing, and write its tables and winning recipes."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from fewview.cluster.session import ray_session
from fewview.config.stored import current_defaults
from fewview.sweeps.files import load_sweep
from fewview.sweeps.folder import (
    Sweep,
    SweepManifest,
    is_sweep,
    read_manifest,
    read_sweep,
    save_outcome,
    save_tables,
)
from fewview.sweeps.planner import Planner, plan_sweep
from fewview.sweeps.winners import save_winners
from fewview.tasks.base import make_task
from fewview_base.errors import InputError
from fewview_base.progress import Advance, progress
from fewview_data.files.lease import exclusive
from fewview_data.files.location import Location, Where
from fewview_data.store import Store
from fewview_tune.schedule import Schedule
from fewview_tune.trials import Outcome, Trial


def run_sweep(
    name: str,
    data: Where,
    out: Where,
    source: Where | None = None,
    overrides: Mapping[str, Any] | None = None,
    address: str | None = None,
) -> Sweep:
    folder, store = Location.of(out), Store.open(data)
    planner = plan_sweep(
        load_sweep(name, overrides or {}, store.manifest.camera_names), store, folder, source
    )
    manifest = _manifest(planner)
    _schedule(planner, manifest)  # This refuses a wrong value or folder before anything is written.
    with exclusive(folder) as confirm:
        schedule = _schedule(planner, manifest)
        manifest.trials = schedule.trials
        try:
            if schedule.finished:
                manifest.save(folder)
            elif planner.runs_here:
                manifest.save(folder)
                planner.run_here(schedule, _FolderLog(folder, manifest, confirm, lambda n=1: None))
            else:
                with ray_session(address):
                    _run(planner, schedule, manifest, confirm)
        finally:
            if is_sweep(folder):
                sweep = read_sweep(folder)
                save_tables(folder, sweep)
        save_winners(planner, sweep.results.winners)
    return sweep


def _manifest(planner: Planner) -> SweepManifest:
    spec, source = planner.spec, planner.source
    return SweepManifest(
        name=planner.file.name,
        store=str(planner.store.location),
        fingerprint=planner.store.fingerprint,
        source=str(source.location) if source else None,
        source_key=source.identity if source else None,
        metric=make_task(planner.base, planner.store.manifest).metric,
        spec=spec.model_dump(mode="json", exclude_defaults=True),
        recipe={key: value for key, value in planner.base.identity().items() if key not in spec.recipe_keys},
        defaults=read_manifest(planner.out).defaults
        if is_sweep(planner.out)
        else current_defaults(planner.base),
        keys=spec.keys,
        base={key: planner.base_values.get(key) for key in [*spec.grid, *spec.search]},
        notes=planner.notes,
        label_model=planner.store.manifest.label_model,
        camera_names=planner.store.manifest.camera_names,
        trials=[],
    )


def _schedule(planner: Planner, manifest: SweepManifest) -> Schedule:
    folder = planner.out
    if not is_sweep(folder):
        if not folder.is_vacant():
            raise InputError(f"{folder} is not empty and is not a sweep; choose another --out")
        return Schedule(planner.spec, planner, [], {})
    earlier = read_sweep(folder)
    if difference := _difference(earlier, manifest):
        raise InputError(f"{folder} holds a sweep {difference}; choose another --out")
    settings = [trial.setting for trial in earlier.manifest.trials]
    return Schedule(planner.spec, planner, settings, earlier.results.outcomes)


def _difference(earlier: Sweep, ours: SweepManifest) -> str | None:
    """Why its results may not be reused or its tables replaced. Values, keys and seeds may be added."""
    theirs = earlier.manifest
    if theirs.fingerprint != ours.fingerprint:
        return f"on other data than {ours.store} now has"
    if theirs.source_key != ours.source_key:
        return f"from the run {theirs.source}" if theirs.source else "that was made without --from"
    if not any(outcome.status == "done" for outcome in earlier.results.outcomes.values()):
        return None
    if set(theirs.keys) - set(ours.keys):
        return f"over {', '.join(theirs.keys)}"
    changed = [key for key, value in theirs.recipe.items() if ours.recipe.get(key, value) != value]
    return (
        f"with {changed[0]}={theirs.recipe[changed[0]]}, not {ours.recipe[changed[0]]}" if changed else None
    )


@dataclass
class _FolderLog:
    folder: Location
    manifest: SweepManifest
    confirm: Callable[[], None]
    advance: Advance

    def save_trials(self, trials: list[Trial]) -> None:
        self.confirm()
        self.manifest.model_copy(update={"trials": trials}).save(self.folder)

    def save_outcome(self, trial: Trial, outcome: Outcome) -> None:
        self.confirm()
        save_outcome(self.folder, trial, outcome)
        self.advance()
        if outcome.error:
            print(
                f"Trial {trial.id} {trial.setting} seed {trial.seed} failed: {outcome.error!r}",
                file=sys.stderr,
            )


def _run(planner: Planner, schedule: Schedule, manifest: SweepManifest, confirm: Callable[[], None]) -> None:
    from fewview.cluster.checks import require_visible
    from fewview.sweeps.resources import run_on_cluster, trial_resources

    spec, jobs = planner.spec, planner.jobs
    shared = list({job.shared.out: job.shared for job in jobs.values() if job.shared}.values())
    # A search over these keys trains a task stage for each of its points.
    early_search = planner.base.values("task").keys() & spec.search.keys()
    # A search has planned only its first seed so far.
    stages = len({plan.recipe.updated({"seed": 0}).stage_key("task") for plan in shared}) * spec.seed_count
    share = trial_resources(spec, 0 if early_search else stages)
    device = f"{share.gpus:g} GPU" if share.gpus else f"{share.cpus} CPU thread{'s' * (share.cpus > 1)}"
    print(f"Each worker of a trial trains on {device}", file=sys.stderr, flush=True)
    plans = [*shared, *(job.plan for job in jobs.values())]
    weights = {plan.recipe.weights for plan in plans if plan.recipe.weights and "task" in plan.recipe.stages}
    sources = [planner.source.location] if planner.source else []
    require_visible(planner.store.location, planner.out, *sources, *weights)

    left = len(schedule.waiting) + spec.trial_count - len(schedule.trials)
    with progress("Trials", left) as advance:
        log = _FolderLog(planner.out, manifest, confirm, advance)
        log.save_trials(schedule.trials)
        schedule.ready |= {plan.out.name for plan in shared if plan.run.is_finished()}
        run_on_cluster(schedule, log, share, lambda trial: jobs[trial.id])
