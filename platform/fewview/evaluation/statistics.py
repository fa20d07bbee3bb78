"""Uncertainty over samples, by the bootstrap: a score such as MODA is not a mean of samples' scores."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from fewview.tasks.base import Task

RESAMPLES = 2000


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

    def as_row(self, name: str) -> dict[str, float]:
        return {name: self.score, f"{name}_low": self.low, f"{name}_high": self.high}


def share_interval(percent: float, samples: int) -> tuple[float, float]:
    """Wilson's 95% interval. The bootstrap would call a few samples that are all right a certainty."""
    share, pull = percent / 100, NormalDist().inv_cdf(0.975) ** 2 / samples
    middle, reach = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return 100 * (middle - reach) / (1 + pull), 100 * (middle + reach) / (1 + pull)


def estimate(task: Task, counts: np.ndarray, baseline: np.ndarray | None = None) -> Estimate:
    """The score of counts [samples, C], or its lead over a baseline's counts of the same samples."""
    both = np.stack([counts] if baseline is None else [counts, baseline], axis=1).astype(np.float64)
    # Samples with equal counts are drawn as one, so a large split costs no more than a small one.
    kinds, sizes = np.unique(both.reshape(len(both), -1), axis=0, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(both), sizes / len(both), RESAMPLES)
    scores = task.score((np.vstack([sizes, draws]) @ kinds).reshape(-1, *both.shape[1:]))
    score, *resampled = scores[:, 0] if baseline is None else np.round(scores[:, 0] - scores[:, 1], 6)
    spread = np.array(resampled)
    low, high = np.percentile(spread, [2.5, 97.5])
    other_side = min((spread <= 0).sum(), (spread >= 0).sum())
    p_value = min(1.0, 2 * (other_side + 1) / (RESAMPLES + 1))
    return Estimate(float(score), float(spread.std()), float(low), float(high), float(p_value))
