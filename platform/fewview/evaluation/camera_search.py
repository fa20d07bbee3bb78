"""Searching for the best camera set of each size, and finding out by cross-validation what it loses.

The best of many sets looks better than it is on the samples that chose it. So the whole search is also made
without each fold of the samples, and the set that it finds is scored on that fold.

Shapes: R rows, S sets, K thresholds, C counts.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewview.evaluation.scoring import CameraSet, best_threshold
from fewview.tasks.base import Task

EVERY_SIZE_UP_TO = 24
ALWAYS_CHEAP = 24
LEAST_CANDIDATES = 8
Measured = tuple[np.ndarray, np.ndarray]
"""For some sets, the counts [R, S, K, C] and the task's losses [R, S]."""


@dataclass(frozen=True)
class Choice:
    cameras: CameraSet
    threshold: int
    score: float


@dataclass(frozen=True)
class BestOfSize:
    ranked: list[Choice]
    """The sets of this size that were tried, best first, by all the rows."""
    held_out: np.ndarray
    """[R, C] each row's counts from the set that was chosen without its fold."""
    exhaustive: bool


def sizes_of(count: int) -> list[int]:
    """Of a large rig, fewer sizes are tried as they grow."""
    if count <= EVERY_SIZE_UP_TO:
        return list(range(1, count + 1))
    return sorted({*np.geomspace(1, count, EVERY_SIZE_UP_TO).round().astype(int).tolist(), count - 1})


class CameraSearch:
    """`most_sets` says how many sets of a size are cheap to score. `folds` [F, R] marks the held-out rows."""

    def __init__(
        self,
        task: Task,
        cameras: Sequence[int],
        measure: Callable[[list[CameraSet]], Measured],
        folds: np.ndarray,
        most_sets: Callable[[int], int],
    ) -> None:
        self.task, self.cameras, self.measure, self.folds = task, cameras, measure, folds
        self.most_sets = most_sets
        everything = np.ones((1, folds.shape[1]), bool)
        self.choosers = np.vstack([~folds if len(folds) > 1 else everything, everything])
        self._table: dict[CameraSet, Measured] = {}

    def counts(self, choice: Choice) -> np.ndarray:
        """[R, C]"""
        return self._table[choice.cameras][0][:, choice.threshold]

    def run(self) -> Iterator[BestOfSize]:
        """From one camera up to the whole rig: exhaustively while that is cheap, and then greedily."""
        best: list[CameraSet] = [()] * len(self.choosers)
        cheap = True
        for size in sizes_of(len(self.cameras)):
            count = math.comb(len(self.cameras), size)
            cheap &= size == 1 or count <= self.most_sets(size)
            # So few sets cost no more than the folds' greedy steps would.
            exhaustive = cheap or count <= ALWAYS_CHEAP
            every = list(itertools.combinations(self.cameras, size)) if exhaustive else []
            ranked = self._ranked([every] * len(best)) if exhaustive else self._grown(best, size)
            best = [choices[0].cameras for choices in ranked]
            held_out = np.zeros_like(self.counts(ranked[0][0]))
            for fold, choices in zip(self.folds, ranked, strict=False):
                held_out[fold] = self.counts(choices[0])[fold]
            yield BestOfSize(ranked[-1], held_out, exhaustive)

    def _grown(self, held: list[CameraSet], size: int) -> list[list[Choice]]:
        """Add to each chooser's set the cameras that help it most."""
        missing = size - len(held[0])
        order = np.random.default_rng(size).permutation(self.cameras).tolist()
        tried = max(self.most_sets(size), LEAST_CANDIDATES, missing)
        offers = [[camera for camera in order if camera not in own][:tried] for own in held]
        pairs = list(zip(held, offers, strict=True))
        ranked = self._ranked([[_joined(own, [camera]) for camera in offer] for own, offer in pairs])
        if missing == 1:
            return ranked
        return self._ranked([[_joined(*(each.cameras for each in choices[:missing]))] for choices in ranked])

    def _ranked(self, candidates: list[list[CameraSet]]) -> list[list[Choice]]:
        if new := [
            cameras for cameras in dict.fromkeys(itertools.chain(*candidates)) if cameras not in self._table
        ]:
            counts, losses = (part.swapaxes(0, 1) for part in self.measure(new))
            self._table.update(zip(new, zip(counts, losses, strict=True), strict=True))
        return [self._rank(sets, rows) for sets, rows in zip(candidates, self.choosers, strict=True)]

    def _rank(self, sets: list[CameraSet], rows: np.ndarray) -> list[Choice]:
        """Many sets have the same score on few samples. Among those, the task's loss decides."""
        choices, losses = [], {}
        for cameras in sets:
            counts, losses[cameras] = (part[rows].sum(axis=0) for part in self._table[cameras])
            threshold = best_threshold(self.task, counts) if len(counts) > 1 else 0
            choices.append(Choice(cameras, threshold, float(self.task.score(counts[threshold]))))
        return sorted(choices, key=lambda choice: (-round(choice.score, 4), losses[choice.cameras]))


def _joined(*sets: Sequence[int]) -> CameraSet:
    return tuple(sorted(set(itertools.chain(*sets))))
