"""The evaluator protocol, and the state that evaluators share."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from fewview.evaluation.scoring import CameraSet, PolicyScores, Scorer
from fewview.runs.models import Model
from fewview.runs.run import Findings
from fewview.runs.shipped import shipped_row
from fewview.tasks.base import Task
from fewview_base.progress import Progress
from fewview_data.files.location import Location


@dataclass(frozen=True)
class ScoredSplit:
    """One model on one split, with the scores of the policies that have been played so far."""

    name: str
    model: Model
    scorer: Scorer
    scores: dict[str, PolicyScores] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoredNetwork:
    """Every choice is made on `validation`, and then scored on `test`, the split that was asked for."""

    name: str
    validation: ScoredSplit
    test: ScoredSplit
    thresholds: dict[str, int] = field(default_factory=dict)
    """For each policy, the index of its threshold among the task's."""
    notes: dict[str, str] = field(default_factory=dict)
    cross_validated: dict[str, float] = field(default_factory=dict)
    """For a policy that was chosen on validation, its score there on rows that did not choose it."""
    fixed_choice: dict[int, CameraSet] = field(default_factory=dict)
    """For each initial camera, the cameras of `validation_best` in order."""

    def counts(self, policy: str) -> np.ndarray:
        """[R, C] on the test split, at the policy's threshold."""
        return self.test.scores[policy].per_sample[:, self.thresholds[policy]]

    def first_cameras(self, policy: str = "selector") -> list[int]:
        """The initial cameras, best first, by a policy's score from each on validation."""
        policy = policy if policy in self.validation.scores else "random"
        found, task = self.validation.scores[policy], self.validation.scorer.task
        scores = {
            first: float(task.score(found.counts[played, first, self.thresholds[policy]].sum(axis=0)))
            for first, played in enumerate(found.played.T)
            if played.any()
        }
        return sorted(scores, key=lambda first: -scores[first])


@dataclass(frozen=True)
class Evaluation:
    task: Task
    networks: list[ScoredNetwork]
    folder: Location | None
    """Where files go. Only the leading worker has one."""
    progress: Progress
    findings: Findings = field(default_factory=dict)
    """What the earlier evaluators have found."""

    @property
    def shipped(self) -> ScoredNetwork:
        """The network that predicts by default. It is known once there are result rows."""
        name = shipped_row(self.findings["results"])["network"]
        return next(each for each in self.networks if each.name == name)


class Evaluator(Protocol):
    def __call__(self, evaluation: Evaluation) -> Findings:
        """Give a part of `results.json`. Every worker calls the evaluators, in the same order."""
