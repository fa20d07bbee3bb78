"""The policies that are read from the table of camera sets: random, fixed sets, and the oracles."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from fewview.evaluation.scoring import CameraSet, PolicyScores, Scorer
from fewview.evaluation.statistics import folds
from fewview.selection.rollout import STOP


class Subsets:
    """Every set of `views` cameras while there are at most `limit`, and else a seeded sample of them."""

    def __init__(self, cameras: Sequence[int], views: int, limit: int) -> None:
        self.cameras, self.views = cameras, views
        self.exhaustive = math.comb(len(cameras), views) <= limit
        self.sets = list(itertools.combinations(cameras, views)) if self.exhaustive else self._sampled(limit)

    def _sampled(self, limit: int) -> list[CameraSet]:
        rng, sets = np.random.default_rng(0), set()
        for first in itertools.islice(itertools.cycle(self.cameras), max(limit, len(self.cameras))):
            others = rng.permutation([camera for camera in self.cameras if camera != first])
            sets.add(tuple(sorted([first, *others[: self.views - 1].tolist()])))
        return sorted(sets)

    def _fullest(self, scorer: Scorer, first: int) -> tuple[list[CameraSet], np.ndarray, np.ndarray]:
        """The sets that hold `first`; [R, S] which give each sample the most views; [R] that number."""
        sets = [cameras for cameras in self.sets if first in cameras]
        views = scorer.available[:, sets].sum(axis=2)
        return sets, views == views.max(axis=1, keepdims=True), views.max(axis=1)

    def _empty(self, scorer: Scorer) -> tuple[np.ndarray, np.ndarray]:
        shape = scorer.available.shape
        counts = np.zeros((*shape, *scorer.table(self.sets[:1]).shape[2:]))
        return np.full((*shape, self.views), STOP), counts

    def random(self, scorer: Scorer) -> PolicyScores:
        """The mean over the further cameras, among those that a sample has."""
        _, counts = self._empty(scorer)
        views = np.zeros(scorer.available.shape)
        for first in self.cameras:
            sets, fullest, views[:, first] = self._fullest(scorer, first)
            weights = fullest / fullest.sum(axis=1, keepdims=True)
            counts[:, first] = np.einsum("rs,rskc->rkc", weights, scorer.table(sets))
        return PolicyScores(counts, scorer.available, views)

    def instance_oracle(self, scorer: Scorer, threshold: int) -> PolicyScores:
        """The best further cameras for each sample, by its labels."""
        if not self.exhaustive:
            [played] = scorer.measure([lambda block: block.play(block.greedy_oracle(threshold), self.views)])
            return scorer.scores(*played)
        cameras, counts = self._empty(scorer)
        for first in self.cameras:
            sets, fullest, _ = self._fullest(scorer, first)
            table = scorer.table(sets)
            best = np.where(fullest, scorer.task.score(table[:, :, threshold]), -np.inf).argmax(axis=1)
            counts[:, first] = table[np.arange(len(best)), best]
            cameras[:, first] = np.array([starting(first, chosen) for chosen in sets])[best]
        return scorer.scores(cameras, counts)

    def best_sets(self, scorer: Scorer, threshold: int) -> dict[int, CameraSet]:
        """For each initial camera, the one set that scores best on the scorer's rows."""
        if self.exhaustive:
            return _best(
                scorer, {first: self._fullest(scorer, first)[0] for first in self.cameras}, threshold
            )
        chosen: dict[int, CameraSet] = {first: (first,) for first in self.cameras}
        for _ in range(self.views - 1):
            grown = {
                first: [tuple(sorted((*held, camera))) for camera in self.cameras if camera not in held]
                for first, held in chosen.items()
            }
            chosen = _best(scorer, grown, threshold)
        return chosen

    def cross_validated(self, scorer: Scorer, threshold: int) -> float:
        """The score of `best_sets` on rows that did not choose them. On those that did, it is flattered."""
        sets, task = scorer.known_sets(self.views), scorer.task
        held_out = folds(len(scorer.rows), scorer.sampling)
        weights, total = scorer.available / scorer.available.sum(axis=1, keepdims=True), 0.0
        for first in self.cameras:
            table = scorer.table([cameras for cameras in sets if first in cameras])[:, :, threshold]
            for held in held_out:
                choosing = table[~held & scorer.available[:, first]]
                scores = task.score(choosing.sum(axis=0)) if len(choosing) else np.zeros(table.shape[1])
                total += weights[held, first] @ table[held, scores.argmax()]
        return float(task.score(np.asarray(total)))

    def fixed(self, scorer: Scorer, chosen: dict[int, CameraSet]) -> PolicyScores:
        cameras, counts = self._empty(scorer)
        counts[:, list(chosen)] = scorer.table(list(chosen.values()))
        cameras[:, list(chosen)] = [starting(first, held) for first, held in chosen.items()]
        return scorer.scores(cameras, counts)


def starting(first: int, cameras: CameraSet) -> CameraSet:
    return (first, *(camera for camera in cameras if camera != first))


def _best(scorer: Scorer, candidates: dict[int, list[CameraSet]], threshold: int) -> dict[int, CameraSet]:
    scorer.run([cameras for sets in candidates.values() for cameras in sets], {}, 0)
    chosen = {}
    for first, sets in candidates.items():
        counts = scorer.table(sets)[scorer.available[:, first], :, threshold]
        chosen[first] = sets[scorer.task.score(counts.sum(axis=0)).argmax() if len(counts) else 0]
    return chosen
