"""What one trial does on the cluster."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from fewview.config.recipe import Recipe
from fewview.training import launch
from fewview.training.plan import Plan
from fewview_base.errors import WorkError, failure_reason
from fewview_tune.trials import Outcome, Reporter


@dataclass(frozen=True)
class TrialResources:
    """A trial's part of the cluster. CPUs and GPUs are for each of its workers."""

    workers: int
    gpus: float
    cpus: int
    shared_cpus: int
    """For a shared task stage, which fewer trials can work on at once."""


@dataclass(frozen=True)
class TrialJob:
    plan: Plan
    shared: Plan | None
    """The run that trains the task network, for all trials that agree on it."""
    objective: tuple[str, str]
    """The network and policy."""

    def __call__(self, share: TrialResources, reporter: Reporter) -> Outcome:
        def train(plan: Plan, cpus: int) -> None:
            launch.train(plan, share.workers, share.gpus, None, cpus, partial(_report, plan.recipe, reporter))

        if self.shared:
            train(self.shared, share.shared_cpus)
            reporter.shared_is_ready()
        train(self.plan, share.cpus)
        results = self.plan.run.results()
        for row in results:
            if (row["network"], row["policy"]) == self.objective and "validation" in row:
                return Outcome(status="done", results=results, objective=row)
        raise WorkError(f"the objective ({' '.join(self.objective)}) has no score on validation")

    def progress_text(self) -> str:
        """How far it has come, by the files that it has written."""
        for plan in filter(None, (self.shared, self.plan)):
            for stage in plan.recipe.parts:
                if not plan.run.weights(stage).exists():
                    done, epochs = len(plan.run.history(stage)), plan.recipe.epochs_of(stage)
                    return f"{stage} stage, {done} of {epochs} epochs"
            if not plan.run.is_evaluated():
                break
        return "scoring"


def _report(recipe: Recipe, reporter: Reporter, stage: str, metrics: dict[str, Any]) -> None:
    if "validation" in metrics:
        reporter.validated(stage, metrics["epoch"] / recipe.epochs_of(stage), metrics["validation"])


def explain(error: BaseException) -> str:
    """The sentence in a failed trial's row."""
    from ray.exceptions import RayError

    if isinstance(error, RayError):
        return (
            f"The trial's process kept dying ({type(error).__name__}). If its node ran out of memory, lower "
            "`batch`, or raise `resources.cpus` so that fewer trials run at once"
        )
    return failure_reason(error)
