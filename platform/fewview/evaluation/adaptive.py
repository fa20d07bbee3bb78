"""The `adaptive` policy: when to stop, chosen on validation, and the score at every number of mean views.

The selector is played once to its end. Each way of stopping is then read from the prefixes of those episodes.
"""

from dataclasses import asdict, astuple, dataclass

import numpy as np
import torch

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.scoring import PolicyScores, SampleBlock, Scorer
from fewview.runs.run import Findings
from fewview.selection.policies import Greedy, Stopping, confidence_from_gains
from fewview.selection.rollout import STOP
from fewview.tasks.base import Task

NEVER = 1.0  # No confidence is above it.
CONFIDENCES = (*(step / 50 for step in range(50)), 0.99, 0.995, 0.998, 0.999, 0.9999, NEVER)
VIEW_LIMITS = (2, 3, 4, 6, 12, 20)


@dataclass(frozen=True)
class Prefixes:
    """Episodes from every initial camera, with the answer after each of their V views."""

    available: np.ndarray
    """[R, N]"""
    cameras: np.ndarray
    """[R, N, V]"""
    counts: np.ndarray
    """[R, N, V, K, C]"""
    confidence: np.ndarray
    """[R, N, V]"""

    @classmethod
    def play(cls, scorer: Scorer, policy: Greedy, views: int) -> "Prefixes":
        def measure(block: SampleBlock) -> tuple[np.ndarray, ...]:
            task, (index, cameras) = block.task, block.choices(policy, views)
            counts, confidence = [], []
            for seen in range(1, views + 1):
                answers = list(block.answers(index, cameras[:, :seen]))
                counts.append(np.concatenate([task.counts(*answer) for answer in answers]))
                if task.confidence:
                    parts = [task.confidence(output) for output, _ in answers]
                else:
                    states = block.states(index, cameras[:, :seen])
                    parts = [confidence_from_gains(policy.values(each), each.remaining) for each in states]
                confidence.append(torch.cat(parts).cpu().numpy())
            steps = (np.stack(counts, axis=1), np.stack(confidence, axis=1))
            return block.by_first(cameras.cpu().numpy(), STOP), *map(block.by_first, steps)

        return cls(scorer.available, *scorer.measure([measure])[0])

    def stopped(self, confidence: float | np.ndarray, most_views: int | None = None) -> PolicyScores:
        """The scores when each episode ends at its first answer above a confidence, one or [R, N, V]."""
        ends = (self.confidence > confidence)[..., :most_views]
        ends[..., -1] = True
        last = ends.argmax(axis=2)
        taken = np.arange(ends.shape[2]) <= last[..., None]
        cameras = np.where(taken, self.cameras[..., : ends.shape[2]], STOP)
        counts = np.take_along_axis(self.counts, last[..., None, None, None], axis=2)[:, :, 0]
        return PolicyScores(counts, self.available, (cameras != STOP).sum(axis=2), cameras)

    def best_threshold(self, task: Task) -> int:
        """One threshold serves episodes of every length. Few of them end with a single view."""
        counts = self.counts[:, :, min(1, self.counts.shape[2] - 1) :].mean(axis=2)
        return PolicyScores(counts, self.available, self.available).best_threshold(task)

    def curve(self, task: Task, most_views: int, threshold: int) -> list[tuple[float, float]]:
        """The mean views and the score at each of the confidences."""
        found = (self.stopped(confidence, most_views) for confidence in CONFIDENCES)
        return [(each.mean_views, each.score(task, threshold)) for each in found]


def cheapest(curves: dict[int, list[tuple[float, float]]], least_score: float) -> Stopping:
    """The way of stopping with the fewest mean views that reaches a score, or else the one that scores best.

    A confidence counts only if all higher ones reach the score too, since a lone peak of the curve is luck.
    """
    options = []
    for most_views, curve in curves.items():
        views, scores = np.transpose(curve)
        held = np.minimum.accumulate(scores[::-1])[::-1]
        for confidence, mean, score in zip(CONFIDENCES, views, held, strict=True):
            options.append((max(round(least_score - score, 6), 0), mean, most_views, confidence))
    _, _, most_views, confidence = min(options)
    return Stopping(confidence, most_views)


def score_adaptive(evaluation: Evaluation) -> Findings:
    task = evaluation.task
    if "adaptive" not in task.recipe.studies or not task.can_stop:
        return {}
    selecting = [network for network in evaluation.networks if "selector" in network.test.scores]
    return {"networks": {network.name: {"adaptive": _adapt(task, network)} for network in selecting}}


def _adapt(task: Task, network: ScoredNetwork) -> Findings:
    views = min(len(network.test.scorer.samples.in_use), VIEW_LIMITS[-1])
    splits = network.validation, network.test
    validation, test = (Prefixes.play(split.scorer, split.model.policy, views) for split in splits)
    threshold = network.thresholds["adaptive"] = validation.best_threshold(task)
    limits = dict.fromkeys(min(limit, views) for limit in VIEW_LIMITS)
    curves = {limit: validation.curve(task, limit, threshold) for limit in limits}
    loss = task.recipe.adaptive_loss
    stopping = cheapest(
        curves, network.validation.scores["all"].score(task, network.thresholds["all"]) - loss
    )
    confidence, most = astuple(stopping)
    for split, prefixes in zip(splits, (validation, test), strict=True):
        split.scores["adaptive"] = prefixes.stopped(confidence, most)
    network.notes["adaptive"] = f"stops above confidence {confidence:g} or at {most} views"
    names = ("confidence", "validation_views", "validation", "views", "score")
    points = zip(CONFIDENCES, curves[most], test.curve(task, most, threshold), strict=True)
    curve = [dict(zip(names, (level, *held, *scored), strict=True)) for level, held, scored in points]
    fixed = [_fixed_count(task, validation, test, count) for count in range(1, views + 1)]
    rule = {"stopping": asdict(stopping), "on_gain": task.predicts_gain, "loss": loss}
    return rule | {"curve": curve, "fixed": fixed}


def _fixed_count(task: Task, validation: Prefixes, test: Prefixes, views: int) -> Findings:
    """The selector's scores when it never stops early, at the threshold that suits this many views."""
    held, scored = validation.stopped(NEVER, views), test.stopped(NEVER, views)
    threshold = held.best_threshold(task)
    return {"views": views, "validation": held.score(task, threshold), "score": scored.score(task, threshold)}
