"""Uncertainty over samples, by the bootstrap: a score such as MODA is not a mean of samples' scores."""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np
from scipy.special import stdtrit

from fewview.tasks.base import Task
from fewview.tasks.inputs import Sampling

RESAMPLES = 2000
FOLDS = 5


@dataclass(frozen=True)
class Estimate:
    score: float
    error: float
    """The standard error."""
    low: float
    high: float
    """The ends of the 95% interval."""
    p_value: float
    """Two-sided, against zero. It has a meaning for differences."""
    blocks: float = 1
    """The number of independent samples."""
    things: float = 1
    """The number of independent things that were counted, such as objects or people."""

    def as_row(self, name: str) -> dict[str, float]:
        return {name: self.score, f"{name}_low": self.low, f"{name}_high": self.high}

    def as_loss(self, confidence: float) -> dict[str, float]:
        """The interval is from `reach`, since samples that all agree do not show that nothing is lost."""
        reach = self.reach(confidence)
        return replace(self, low=self.score - reach, high=self.score + reach).as_row("loss")

    def reach(self, confidence: float, times: float = 1) -> float:
        """How far a difference may be off to one side, with `times` as many samples like these."""
        return _reach(self.error / math.sqrt(times), self.blocks * times, self.things * times, confidence, 1)


def _reach(error: float, blocks: float, things: float, confidence: float, skew: float) -> float:
    """One side of Wilson's interval, in points, for any standard error.

    A few samples that all agree have no spread. So the variance is taken at the interval's end, where it is
    larger by `skew` for each further error. Student's quantile allows for a spread measured on few blocks.
    """
    pull = NormalDist().inv_cdf(confidence) ** 2 / things
    spread = stdtrit(max(blocks - 1, 1), confidence) * error
    middle = 50 * skew * pull
    return float(middle + math.sqrt(middle**2 + (1 + pull) * spread**2)) / (1 + pull)


def share_interval(percent: float, samples: int) -> tuple[float, float]:
    """Wilson's 95% interval."""
    error, skew = math.sqrt(percent * (100 - percent) / samples), percent / 50 - 1
    below, above = (_reach(error, math.inf, samples, 0.975, side * skew) for side in (1, -1))
    return percent - below, percent + above


def in_blocks(counts: np.ndarray, length: int) -> np.ndarray:
    """Sums over blocks of neighbouring rows, which are at least this long."""
    count = max(len(counts) // length, 1)
    return np.add.reduceat(counts.astype(np.float64), np.arange(count) * len(counts) // count)


def folds(count: int, sampling: Sampling) -> np.ndarray:
    """[F, rows] True for the rows that each fold holds out.

    Independent rows are dealt out in turn, which spreads each class. Neighbouring frames stay together.
    """
    rows = np.arange(count)
    fold = rows % FOLDS if sampling.block == 1 else rows * FOLDS // count
    return fold == np.unique(fold)[:, None]


def estimate(
    task: Task,
    counts: np.ndarray,
    baseline: np.ndarray | None = None,
    *,
    sampling: Sampling = Sampling(),  # noqa: B008  (It is frozen.)
) -> Estimate:
    """The score of counts [samples, C], or its lead over a baseline's counts of the same samples."""
    both = in_blocks(np.stack([counts] if baseline is None else [counts, baseline], axis=1), sampling.block)
    # Samples with equal counts are drawn as one, so a large split costs no more than a small one.
    kinds, sizes = np.unique(both.reshape(len(both), -1), axis=0, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(both), sizes / len(both), RESAMPLES)
    scores = task.score((np.vstack([sizes, draws]) @ kinds).reshape(-1, *both.shape[1:]))
    scores = scores[:, 0] if baseline is None else np.round(scores[:, 0] - scores[:, 1], 6)
    score, spread, blocks = float(scores[0]), scores[1:], len(both)
    error, things = float(spread.std()), max(blocks * sampling.things, 1)
    below = above = float(stdtrit(max(blocks - 1, 1), 0.975)) * error
    if baseline is None:
        skew = max(score / 50 - 1, -1)
        below, above = (_reach(error, blocks, things, 0.975, side * skew) for side in (1, -1))
        if scores.min() >= 0:  # An accuracy cannot be negative, though a MODA can.
            below = min(below, score)
    other_side = min((spread <= 0).sum(), (spread >= 0).sum())
    # However they agree, the blocks that differ can do no better than in a sign test.
    differing = blocks if baseline is None else int((both[:, 0] != both[:, 1]).any(axis=1).sum())
    p_value = min(1.0, max(2 * (other_side + 1) / (RESAMPLES + 1), 2.0 ** (1 - differing)))
    return Estimate(score, error, score - below, min(score + above, 100), float(p_value), blocks, things)
