"""The paper's Fig. 7: the score of each pair of cameras, and how often the selector takes each pair."""

import itertools

import numpy as np

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.scoring import CameraSet
from fewview.runs.run import Findings
from fewview.tasks.base import Task
from fewview.tasks.inputs import Samples

MOST_PAIRS = 500


def camera_pairs(task: Task, samples: Samples) -> list[CameraSet]:
    """Every camera and every pair, unless there are too many to draw."""
    pairs = [cameras for size in (1, 2) for cameras in itertools.combinations(samples.in_use, size)]
    return pairs if task.manifest.ordered and len(pairs) <= MOST_PAIRS else []


def pair_matrices(evaluation: Evaluation) -> Findings:
    return {"networks": {each.name: _matrices(evaluation.task, each) for each in evaluation.networks}}


def _matrices(task: Task, network: ScoredNetwork) -> Findings:
    scorer, count = network.test.scorer, task.manifest.camera_count
    if not (pairs := camera_pairs(task, scorer.samples)):
        return {}
    scores: list[list[float | None]] = [[None] * count for _ in range(count)]
    for pair, counts in zip(pairs, scorer.table(pairs).swapaxes(0, 1), strict=True):
        if (both := scorer.available[:, pair].all(axis=1)).any():
            score = float(task.score(counts[both, network.thresholds["random"]].sum(axis=0)))
            scores[pair[0]][pair[-1]] = scores[pair[-1]][pair[0]] = score
    selector = network.test.scores.get("selector")
    if not selector or selector.cameras is None or task.recipe.views == 1:
        return {"pairs": scores}
    taken = (selector.cameras[:, :, 1, None] == np.arange(count)).sum(axis=0)
    shares = 100 * taken / np.maximum(taken.sum(axis=1, keepdims=True), 1)
    return {"pairs": scores, "policy": shares.tolist()}
