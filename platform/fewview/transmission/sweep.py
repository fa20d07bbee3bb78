"""Sweeps of `transmit`. Where only thresholds and costs vary, every point is scored in this process.

A point then takes milliseconds, far less than it takes to start a trial on Ray.
"""

import time
from dataclasses import replace
from functools import cached_property

from fewview.config.recipe import Recipe
from fewview.evaluation.evaluate import open_evaluation
from fewview.runs.context import RunContext
from fewview.sweeps.planner import Planner
from fewview.sweeps.trial import TrialJob
from fewview.training.plan import Plan
from fewview.transmission.evaluation.analysis import Analysis
from fewview.transmission.evaluation.tradeoffs import rank
from fewview.transmission.link.schemes import SCHEMES
from fewview_base.errors import InputError
from fewview_base.progress import progress
from fewview_base.typed_files import suggestion
from fewview_data.files.location import Location
from fewview_tune.schedule import Schedule, SweepLog
from fewview_tune.trials import Outcome

JOULES_A_POINT = 1e9  # beyond the tolerance, no saving makes up for accuracy


class TransmissionPlanner(Planner):
    @cached_property
    def runs_here(self) -> bool:  # type: ignore[override]
        late = self.base.values("evaluation").keys() - self.base.values("joint").keys()
        scoring = {key for key in late if key.startswith("transmit.")}
        return bool(self.source) and not self.base.stages and scoring.issuperset(self.spec.recipe_keys)

    def run_here(self, schedule: Schedule, log: SweepLog) -> None:
        assert self.source
        plan = next(iter(self.jobs.values())).plan
        context = RunContext(plan.recipe, self.source.record.manifest, self.store, progress=progress)
        analysis = Analysis(open_evaluation(self.source, context, context.samples.final_split, None))
        while trial := schedule.take(log):
            job, started = self.jobs[trial.id], time.monotonic()
            keys = analysis.chosen(job.plan.recipe.transmit)
            rows = analysis.rows(keys)
            row = next(row for row in rows if row["policy"] == job.objective[1])
            loss, joules = rank(row["validation_loss"], row["validation_joules"], keys.tolerance)
            objective = row | {"merit": -JOULES_A_POINT * (loss - keys.tolerance) - joules}
            outcome = Outcome(
                status="done", results=rows, objective=objective, seconds=time.monotonic() - started
            )
            schedule.finish(trial, outcome, log)

    @property
    def notes(self) -> list[str]:
        if not self.runs_here:
            return super().notes
        return [
            *self._no_test_note,
            "Nothing was trained. The winner is the setting of least modelled energy among those that lose "
            f"at most transmit.tolerance={self.base.transmit.tolerance:g} points against `full` on "
            "validation, one standard error included.",
        ]

    def _job(self, recipe: Recipe, out: Location) -> TrialJob:
        if not (self.runs_here and self.jobs):
            return super()._job(recipe, out)
        checked = next(iter(self.jobs.values()))  # what was checked does not depend on the swept keys
        return replace(checked, plan=replace(checked.plan, recipe=recipe, out=out))

    def _objective(self, plan: Plan) -> tuple[str, str]:
        wanted = self.spec.objective
        schemes = SCHEMES if "selector" in {*plan.supplied, *plan.recipe.stages} else SCHEMES[:-1]
        if wanted.network not in (None, "fixed"):
            raise InputError(f"objective: a transmit run has only the fixed network, no {wanted.network!r}")
        if (scheme := wanted.policy or "enhanced") not in schemes:
            raise InputError(
                f"objective: these stages give no scheme {scheme!r}. {suggestion(scheme, schemes)}"
            )
        return "fixed", scheme
