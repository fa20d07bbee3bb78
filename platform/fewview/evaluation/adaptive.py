"""The `adaptive` policy: when to stop, chosen on validation, and the score at every number of mean views.

The selector is played once to its end. Each way of stopping is then read from the prefixes of those episodes.
"""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch

from fewview.evaluation.scoring import Block, Outcomes, Scorer
from fewview.selection.policies import Stopping
from fewview.selection.rollout import STOP, Policy

CONFIDENCES = (*(step / 50 for step in range(50)), 0.99, 0.995, 0.998, 0.999, 0.9999, 1.0)
VIEW_LIMITS = (2, 3, 4, 6, 12, 20)


@dataclass(frozen=True)
class Prefixes:
    """Episodes from every initial camera, with the answer after each of their V views."""

    scorer: Scorer
    cameras: np.ndarray
    """[R, N, V]"""
    counts: np.ndarray
    """[R, N, V, K, C]"""
    confidence: np.ndarray
    """[R, N, V]"""

    @classmethod
    def play(cls, scorer: Scorer, policy: Policy, views: int) -> "Prefixes":
        def measure(block: Block) -> tuple[np.ndarray, ...]:
            task, (index, cameras) = block.shop.task, block.choices(policy, views)
            assert task.confidence
            counts, confidence = [], []
            for seen in range(1, views + 1):
                answers = list(block.answers(index, cameras[:, :seen]))
                counts.append(np.concatenate([task.counts(*answer) for answer in answers]))
                confidence.append(torch.cat([task.confidence(output) for output, _ in answers]).cpu().numpy())
            steps = (np.stack(counts, axis=1), np.stack(confidence, axis=1))
            return block.by_first(cameras.cpu().numpy(), STOP), *map(block.by_first, steps)

        return cls(scorer, *scorer.measure([measure])[0])

    def outcomes(self, stopping: Stopping) -> Outcomes:
        ends = self.confidence[..., : stopping.most_views] > stopping.confidence
        ends[..., -1] = True
        last = ends.argmax(axis=2)
        taken = np.arange(ends.shape[2]) <= last[..., None]
        cameras = np.where(taken, self.cameras[..., : ends.shape[2]], STOP)
        counts = np.take_along_axis(self.counts, last[..., None, None, None], axis=2)[:, :, 0]
        return Outcomes(counts, self.scorer.available, (cameras != STOP).sum(axis=2), cameras)

    def curve(self, most_views: int, threshold: int) -> list[tuple[float, float]]:
        """The mean views and the score at each of the confidences."""
        found = (self.outcomes(Stopping(confidence, most_views)) for confidence in CONFIDENCES)
        return [(each.mean_views, each.score(self.scorer.shop.task, threshold)) for each in found]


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


class Adaptive:
    def __init__(self, validation: Prefixes, scored: Prefixes, threshold: int) -> None:
        shop, views = scored.scorer.shop, scored.cameras.shape[2]
        limits = dict.fromkeys(min(limit, views) for limit in VIEW_LIMITS)
        curves = {limit: validation.curve(limit, threshold) for limit in limits}
        self.loss = shop.recipe.adaptive_loss
        self.stopping = cheapest(
            curves, validation.scorer.all_views().score(shop.task, threshold) - self.loss
        )
        self.validation, self.outcomes = validation.outcomes(self.stopping), scored.outcomes(self.stopping)
        self.curves = curves[self.stopping.most_views], scored.curve(self.stopping.most_views, threshold)

    @property
    def note(self) -> str:
        return f"stops above confidence {self.stopping.confidence:g} or at {self.stopping.most_views} views"

    def summary(self) -> dict[str, Any]:
        names = ("confidence", "validation_views", "validation", "views", "score")
        curve = [
            dict(zip(names, (confidence, *held_out, *scored), strict=True))
            for confidence, held_out, scored in zip(CONFIDENCES, *self.curves, strict=True)
        ]
        return {"stopping": asdict(self.stopping), "loss": self.loss, "curve": curve}
