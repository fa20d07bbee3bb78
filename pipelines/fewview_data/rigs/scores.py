"""CLEAR detection scores on the ground plane: MODA, MODP, precision and recall."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

MATCH_METRES = 0.5
NOBODY = np.empty((0, 2))


class Counts(NamedTuple):
    """What one frame, or the sum of many, adds to the scores. The scores are percentages."""

    tp: float
    fp: float
    fn: float
    closeness: float
    """The sum of 1 − distance / radius over the matches."""

    @property
    def moda(self) -> float:
        """Without people there is nothing to divide by, so each false alarm costs as one person would."""
        return 100 * (1 - (self.fp + self.fn) / np.maximum(self.tp + self.fn, 1))

    @property
    def modp(self) -> float:
        return 100 * self.closeness / np.maximum(self.tp, 1)

    @property
    def precision(self) -> float:
        return 100 * self.tp / np.maximum(self.tp + self.fp, 1)

    @property
    def recall(self) -> float:
        return 100 * self.tp / np.maximum(self.tp + self.fn, 1)


def match(truth: np.ndarray, found: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Pair `truth` [n, 2] and `found` [m, 2] nearer than `radius`: most pairs, then least distance."""
    distance = np.linalg.norm(truth[:, None] - found[None], axis=-1)
    near = distance < radius
    forbidden = radius * (min(distance.shape) + 1)  # dearer than all allowed pairs together
    people, detections = linear_sum_assignment(np.where(near, distance, forbidden))
    kept = near[people, detections]
    return people[kept], detections[kept]


def count_frame(truth: np.ndarray, found: np.ndarray, radius: float = MATCH_METRES) -> Counts:
    people, detections = match(truth, found, radius)
    distance = np.linalg.norm(truth[people] - found[detections], axis=-1)
    hits = len(people)
    return Counts(hits, len(found) - hits, len(truth) - hits, float((1 - distance / radius).sum()))


def count_frames(
    truth: Mapping[int, np.ndarray], found: Mapping[int, np.ndarray], first: int, last: int, radius: float
) -> Counts:
    """Sum over frames `first` to `last`. A frame without detections counts, as misses."""
    total = np.zeros(len(Counts._fields))
    for frame in sorted({*truth, *found}):
        if first <= frame <= last:
            total += count_frame(truth.get(frame, NOBODY), found.get(frame, NOBODY), radius)
    return Counts(*total.tolist())
