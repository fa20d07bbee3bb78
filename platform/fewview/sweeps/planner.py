"""Turning a sweep's settings into recipes and trials, and refusing those that could not be trained."""

from dataclasses import replace
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from fewview.config.common import STAGES
from fewview.config.keys import level_of
from fewview.config.learning import with_learning_rule
from fewview.config.loading import load_recipe
from fewview.config.recipe import Recipe
from fewview.config.stored import resumed_recipe
from fewview.config.tasks import task_spec, usual_task
from fewview.config.user_code import CODE_KEYS
from fewview.evaluation.own_policies import policy_code
from fewview.runs.cameras import with_camera_numbers
from fewview.runs.run import Run
from fewview.sweeps.files import SweepFile
from fewview.sweeps.folder import is_sweep, read_manifest
from fewview.sweeps.trial import TrialJob
from fewview.tasks.base import make_task
from fewview.training.plan import Plan, plan_run, resolve_recipe
from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion
from fewview_data.files.location import Location, Where
from fewview_data.store import Store
from fewview_tune.schedule import Schedule, SweepLog
from fewview_tune.spec import Setting
from fewview_tune.trials import Trial

_COMMON_POLICIES = ("all", "random", "validation_best")
_SHORT_EVALUATION = {"examples": 0, "studies": ()}
"""What a trial leaves out of its evaluation, unless the sweep asks for it."""


def plan_sweep(file: SweepFile, store: Store, out: Location, source: Where | None) -> "Planner":
    run = Run.open(source) if source else None
    if "aggregator" in file.adaptable and (run or not _base_recipe(file, store, run).reads("aggregator")):
        # The task network is given, or has its own pooling.
        kept = {key: value for key, value in file.spec.set.items() if key != "aggregator"}
        file = replace(file, spec=file.spec.model_copy(update={"set": kept}))
    base = _base_recipe(file, store, run).updated(file.located(file.spec.set))
    base = with_camera_numbers(base, store.manifest)
    if is_sweep(out):
        earlier = read_manifest(out)
        base = resumed_recipe(base, earlier.recipe, earlier.defaults)
    for key in file.spec.recipe_keys if "task" not in file.spec.recipe_keys else ():
        if not base.reads(key):
            section = key.partition(".")[0] if "." in key else "classify"
            raise InputError(
                f"the sweep {file.name} varies {key}, which the task {base.task} does not read. It needs "
                f"a run of the recipe `{section}` in --from RUN, and a store of {task_spec(section).store}"
            )
    return (resolve_name(base.spec.planner) if base.spec.planner else Planner)(
        file, base.settled(), store, out, run
    )


def _base_recipe(file: SweepFile, store: Store, source: Run | None) -> Recipe:
    if source and file.spec.recipe:
        return resolve_recipe(file.spec.recipe, file.located(file.spec.set), source.location)
    if source:
        return source.recipe.updated({"stages": source.recipe.spec.stages}).with_origin(named=None)
    return load_recipe(file.spec.recipe or usual_task(store.manifest.kind))


class Planner:
    runs_here = False
    """Whether its trials are so cheap that `run_here` scores them, without Ray."""

    def __init__(
        self, file: SweepFile, base: Recipe, store: Store, out: Location, source: Run | None
    ) -> None:
        self.file, self.spec, self.base = file, file.spec, base
        self.store, self.out, self.source = store, out, source
        self.seeds = self.spec.seed_list(self.base.seed)
        self.jobs: dict[str, TrialJob] = {}
        self.left_out: list[str] = []
        self._adapt_grid()
        for key, space in self.spec.search.items():
            self._check_space(key, space.extremes, whole=not (space.uniform or space.loguniform))

    @cached_property
    def base_values(self) -> dict[str, Any]:
        """As a sweep file would give them."""
        values = self.base.identity("machine")
        labels = {path: label for label, path in self.file.paths.items()}
        for key in values.keys() & {*CODE_KEYS, "weights"}:
            values[key] = labels.get(getattr(self.base, key), values[key])
        return values

    def recipe(self, setting: Setting, seed: int) -> Recipe:
        """The recipe that trains this setting from nothing, or from the run of --from."""
        changes = self.file.located(self.spec.changes(setting))
        recipe = self.base.updated(changes | {"seed": seed})
        # The keys of all settings count, or a variant with `gamma` would have another rule than its base.
        recipe = with_learning_rule(recipe, [*self.spec.set, *self.spec.recipe_keys], load_recipe)
        if self.source:
            if recipe.stages == ("task",):
                raise InputError("stages=[task] trains only what --from supplies; leave out one of the two")
            return recipe.updated({"stages": [stage for stage in recipe.stages if stage != "task"]})
        if not recipe.stages:
            raise InputError(f"the sweep {self.file.name} only evaluates: name a trained run with --from RUN")
        return recipe.updated({"stages": [*STAGES[: STAGES.index(recipe.stages[0])], *recipe.stages]})

    def trial(self, setting: Setting, seed: int) -> Trial:
        asked = {*self.spec.set, *self.spec.recipe_keys}
        shortened = {key: value for key, value in _SHORT_EVALUATION.items() if key not in asked}
        recipe = self.recipe(setting, seed).updated(shortened)
        name = recipe.stage_key("evaluation")
        if name not in self.jobs:
            self.jobs[name] = self._job(recipe, self.out / "trials" / name)
        shared = plan.out.name if (plan := self.jobs[name].shared) else None
        return Trial(id=name, setting=setting, seed=seed, views=recipe.views, shared=shared)

    def run_here(self, schedule: Schedule, log: SweepLog) -> None:
        raise NotImplementedError

    @property
    def notes(self) -> list[str]:
        notes = [f"Left out: {reason}." for reason in self.left_out] + self._no_test_note
        if self.source:
            notes.append(
                f"Every trial uses the task network of the run {self.source.location.name}, so seeds vary "
                "the later stages only."
            )
            early = [name for name, _, field in self.base.leaves() if level_of(field) == "task"]
            if swept := [key for key in self.spec.recipe_keys if key in early]:
                notes.append(f"The task stage is not trained again for the values of {', '.join(swept)}.")
        return notes

    @property
    def _no_test_note(self) -> list[str]:
        note = "The store has no test split: the scores under test are those on validation."
        samples = make_task(self.base, self.store.manifest).samples(self.store)
        return [] if samples.final_split == "test" else [note]

    def _job(self, recipe: Recipe, out: Location) -> TrialJob:
        from fewview.training.pipeline import check_plan

        # Checked as a run in a folder that is never made: the trial's own may hold its later stages.
        plan = plan_run(
            recipe, self.store, self.out / "unused", self.source.location if self.source else None
        )
        check_plan(plan, self.spec.resources.workers)
        plan, objective, stages = replace(plan, out=out), self._objective(plan), plan.recipe.stages
        if "task" not in stages or len(stages) == 1:
            return TrialJob(plan, None, objective)
        shared = self._shared_stage(plan)
        later = plan.recipe.updated({"stages": stages[1:]})
        return TrialJob(replace(plan, recipe=later, source=shared.out, supplied=("task",)), shared, objective)

    def _shared_stage(self, plan: Plan) -> Plan:
        """The run that trains the task network alone. Its keys of later stages change nothing."""
        recipe, run = plan.recipe, Run(self.out / "shared" / plan.recipe.stage_key("task"))
        later = (run.recipe if run.is_set_up() else load_recipe(recipe.task)).values("evaluation")
        later = {name: value for name, value in later.items() if name not in recipe.values("task")}
        task = recipe.updated(later | _SHORT_EVALUATION | {"stages": ["task"], "views": 1})
        return replace(plan, recipe=task, out=run.location)

    def _objective(self, plan: Plan) -> tuple[str, str]:
        stages, wanted = {*plan.supplied, *plan.recipe.stages}, self.spec.objective
        networks = ["fixed", "joint"] if "joint" in stages else ["fixed"]
        network = wanted.network or networks[-1]
        if network not in networks:
            raise InputError(
                f"objective: these stages give no {network!r} network. {suggestion(network, networks)}"
            )
        selects = ("selector" if network == "fixed" else "joint") in stages
        policies = [*_COMMON_POLICIES, "selector"] if selects else [*_COMMON_POLICIES]
        policy = wanted.policy or ("selector" if selects else "all")
        if policy not in policies:
            task = make_task(plan.recipe, self.store.manifest)
            policies += [*task.baselines(task.samples(self.store)), *policy_code(task)]
        if policy not in policies:
            raise InputError(
                f"objective: these stages give no policy {policy!r} a score on validation. "
                f"Choose from: {', '.join(policies)}."
            )
        return network, policy

    def _adapt_grid(self) -> None:
        """Leave out of a shipped grid what the store or task cannot take, such as too many views."""
        for key in sorted(self.file.adaptable & self.spec.grid.keys()):
            kept, reasons = [], []
            for value in self.spec.grid[key]:
                try:
                    self.trial(self.spec.cells()[0] | self._first_point() | {key: value}, self.seeds[0])
                    kept.append(value)
                except InputError as error:
                    reasons.append(error)
            if not kept:
                raise reasons[0]
            self.spec = self.spec.model_copy(update={"grid": self.spec.grid | {key: kept}})
            self.left_out += [str(reason).partition(". ")[0] for reason in reasons]

    def _check_space(self, key: str, values: list[Any], whole: bool) -> None:
        # The ends may be whole numbers, so a fraction is tried too, which an integer key refuses.
        if not whole:
            values = [*values, values[0] + (values[1] - values[0]) / 7.3]
        for cell in self.spec.cells():
            for value in values:
                self.trial(cell | self._first_point() | {key: value}, self.seeds[0])

    def _first_point(self) -> Setting:
        return {key: space.extremes[0] for key, space in self.spec.search.items()}
