"""Importance: where a view's score lies among those of the training views."""

import numpy as np

from fewview.config.transmit import TransmitKeys

PERCENTILES = np.arange(101.0)
STEP = 0.01  # what a message can tell apart


def scale_of(training_scores: np.ndarray) -> list[float]:
    """The score at each percentile."""
    return list(np.percentile(training_scores, PERCENTILES).tolist())


def importance_of(scores: np.ndarray, scale: list[float], keys: TransmitKeys) -> np.ndarray:
    """Above 0 and below 100, so that a threshold at either end takes every view or none."""
    marks = np.array(scale)
    # From both ends, so that a score which many training views share lies in the middle of them.
    rank = (np.interp(scores, marks, PERCENTILES) + 100 - np.interp(-scores, -marks[::-1], PERCENTILES)) / 2
    if keys.importance == "entropy" and not keys.high_entropy:
        rank = 100 - rank
    return np.round(rank.clip(STEP, 100 - STEP), 2)
