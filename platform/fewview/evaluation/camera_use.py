"""The paper's Fig. 10: the selector with only its most used half of the cameras, against random halves."""

import math
from functools import partial

import numpy as np

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.scoring import CameraSet, PolicyScores, SampleBlock
from fewview.runs.run import Findings
from fewview.selection.rollout import Policy

RANDOM_HALVES = 4


def score_halves(evaluation: Evaluation) -> Findings:
    network = evaluation.shipped
    if "cameras" not in evaluation.task.recipe.studies or "selector" not in network.test.scores:
        return {}
    in_use, rng = network.test.scorer.samples.in_use, np.random.default_rng(0)
    use, half = _use(network.validation.scores["selector"]), math.ceil(len(in_use) / 2)
    orders = [sorted(in_use, key=lambda camera: -use[camera])]
    orders += [rng.permutation(in_use).tolist() for _ in range(RANDOM_HALVES)]
    halves = [tuple(sorted(order[:half])) for order in orders]
    most_used, *at_random = _scores(network, halves)
    found = {"shares": use.tolist(), "half": list(halves[0]), "score": most_used}
    return {"networks": {network.name: {"use": found | {"random": float(np.mean(at_random))}}}}


def _use(selector: PolicyScores) -> np.ndarray:
    """[N] each camera's percentage of the selector's choices. Initial views are not its choices."""
    assert selector.cameras is not None
    chosen = selector.cameras[selector.played][:, 1:]
    taken = np.bincount(chosen[chosen >= 0], minlength=selector.played.shape[1])
    return 100 * taken / max(taken.sum(), 1)


def _scores(network: ScoredNetwork, sets: list[CameraSet]) -> list[float]:
    """The selector's score with all cameras but those of each set shut off."""
    scorer, policy, distinct = network.test.scorer, network.test.model.policy, list(dict.fromkeys(sets))
    played = scorer.measure([partial(_play_among, policy, cameras) for cameras in distinct])
    scores = {}
    for cameras, (chosen, counts) in zip(distinct, played, strict=True):
        starts = scorer.available & np.isin(np.arange(scorer.available.shape[1]), cameras)
        if (blind := ~starts.any(axis=1)).any():  # Such a sample is scored on an answer from no view at all.
            counts[blind, 0], starts[blind, 0] = scorer.table([cameras])[blind, 0], True
        found = PolicyScores(counts, starts, (chosen >= 0).sum(axis=2))
        scores[cameras] = found.score(scorer.task, network.thresholds["selector"])
    return [scores[cameras] for cameras in sets]


def _play_among(policy: Policy, cameras: CameraSet, block: SampleBlock) -> tuple[np.ndarray, ...]:
    return block.among(cameras).play(policy, block.task.recipe.views)
