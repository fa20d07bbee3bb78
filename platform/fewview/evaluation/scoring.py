"""Running a network on camera sets and on policies, for every sample of a split exactly once.

Shapes: R rows, N initial cameras, S camera sets, V views, K thresholds, C counts.
"""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from fewview.modeling.network import Tensors
from fewview.runs.cache import FeatureCache
from fewview.runs.features import VALUES_AT_ONCE, Encoder, FeatureBlock, blocks, rows_at_once
from fewview.runtime.workers import WorkerGroup
from fewview.selection.rollout import STOP, Policy, State, best_remaining, rollout
from fewview.tasks.base import Task
from fewview_base.progress import Advance

CameraSet = tuple[int, ...]
Features = Encoder | FeatureCache


@dataclass(frozen=True)
class PolicyScores:
    """How a policy did on each sample, from each initial camera."""

    counts: np.ndarray
    """[R, N, K, C]"""
    played: np.ndarray
    """[R, N] False where the initial camera is not available."""
    views: np.ndarray
    """[R, N] how many views were used."""
    cameras: np.ndarray | None = None
    """[R, N, V] the cameras in order, then STOP; None where the counts are a mean over many choices."""

    @cached_property
    def _weights(self) -> np.ndarray:
        return self.played / self.played.sum(axis=1, keepdims=True)

    @cached_property
    def per_sample(self) -> np.ndarray:
        """[R, K, C] the mean over the initial cameras."""
        return np.einsum("rn,rnkc->rkc", self._weights, self.counts)

    @property
    def mean_views(self) -> float:
        return round(float((self._weights * self.views).sum(axis=1).mean()), 6)

    def score(self, task: Task, threshold: int) -> float:
        return float(task.score(self.per_sample[:, threshold].sum(axis=0)))

    def best_threshold(self, task: Task) -> int:
        return best_threshold(task, self.per_sample.sum(axis=0))


def best_threshold(task: Task, counts: np.ndarray) -> int:
    """Of summed counts [K, C], the middle one of the best. Neighbours count too, against lucky peaks."""
    scores = np.convolve(np.pad(task.score(counts), 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    best = np.flatnonzero(scores >= scores.max() - 1e-9)
    return int(best[len(best) // 2])


def by_first(available: np.ndarray, values: np.ndarray, absent: int = 0) -> np.ndarray:
    """Values [E, ...] of one episode from each available initial camera, as [R, N, ...]."""
    spread = np.full((*available.shape, *values.shape[1:]), absent, values.dtype)
    spread[available] = values
    return spread


class SampleBlock:
    """Some rows, with the features of all their views in memory."""

    def __init__(self, task: Task, source: Features, rows: np.ndarray) -> None:
        self.task, self.network, self.device = task, source.network, source.device
        self.rows, self.available = map(self.device.tensor, (rows, source.samples.available[rows]))
        self.held = FeatureBlock(source, self.rows, self.available)
        cameras = torch.arange(self.available.shape[1]).to(self.rows).expand_as(self.available)
        self.embedded = self.network.embed(self.held.all, cameras)
        self.targets = self.device.tensors(source.samples.targets(rows))

    def _at_once(self, views: int) -> int:
        return max(1, VALUES_AT_ONCE // (4 * views * math.prod(self.network.feature_shape)))

    def among(self, cameras: CameraSet) -> "SampleBlock":
        """The same rows, with all other cameras shut off."""
        block, numbers = copy.copy(self), torch.arange(self.available.shape[1]).to(self.rows)
        block.available = self.available & torch.isin(numbers, torch.tensor(cameras).to(numbers))
        return block

    def answers(self, index: Tensor, cameras: Tensor) -> Iterator[tuple[Tensor, Tensors]]:
        """Outputs and targets, in parts, of rows `index` [E] seen by the `cameras` [E, V] that they have."""
        for part in blocks(len(index), self._at_once(cameras.shape[1])):
            row, taken = index[part, None], cameras[part].clamp(min=0)
            mask = self.available[row, taken] & (cameras[part] != STOP)
            mask[:, 0] |= ~mask.any(dim=1)  # With no view at all, the network answers from empty features.
            with self.device.autocast():
                output = self.network.answer_embedded(self.embedded[row, taken], taken, mask)
            yield output, {name: values[index[part]] for name, values in self.targets.items()}

    def states(self, index: Tensor, cameras: Tensor) -> Iterator[State]:
        """In parts, the states of episodes on rows `index` [E] that have taken `cameras` [E, V]."""
        for part in blocks(len(index), self._at_once(cameras.shape[1])):
            row, taken = index[part], cameras[part].clamp(min=0)
            features = self.held.all[row[:, None], taken]
            yield State(self.rows[row], self.available[row], taken, cameras[part] != STOP, features)

    def counts(self, index: Tensor, cameras: Tensor) -> np.ndarray:
        """[E, K, C] of those answers."""
        task = self.task
        parts = [task.counts(*answer) for answer in self.answers(index, cameras)]
        none = np.zeros((0, len(task.thresholds), len(task.count_names)))
        return np.concatenate([none, *parts]).astype(np.float32)

    def of_sets(self, sets: Sequence[CameraSet]) -> np.ndarray:
        """[R, S, K, C]"""
        table = []
        for size in dict.fromkeys(map(len, sets)):
            places = [place for place, cameras in enumerate(sets) if len(cameras) == size]
            cameras = torch.tensor([sets[place] for place in places]).to(self.rows)
            index = torch.arange(len(self.rows)).to(self.rows).repeat_interleave(len(places))
            counts = self.counts(index, cameras.repeat(len(self.rows), 1))
            table.append((places, counts.reshape(len(self.rows), len(places), *counts.shape[1:])))
        order = np.argsort(np.concatenate([places for places, _ in table]))
        return np.concatenate([counts for _, counts in table], axis=1)[:, order]

    def choices(self, policy: Policy, views: int) -> tuple[Tensor, Tensor]:
        """An episode from every available initial camera: its row in this block [E], and cameras [E, V]."""
        index, first = self.available.nonzero(as_tuple=True)
        cameras = torch.full((len(index), views), STOP).to(self.rows)
        for part in blocks(len(index), self._at_once(views)):
            row = index[part]
            with self.device.autocast():
                state = rollout(policy, self.held, self.rows[row], first[part], self.available[row], views)
            cameras[part, : state.mask.shape[1]] = state.cameras.masked_fill(~state.mask, STOP)
        return index, cameras

    def by_first(self, values: np.ndarray, absent: int = 0) -> np.ndarray:
        return by_first(self.available.cpu().numpy(), values, absent)

    def play(self, policy: Policy, views: int) -> tuple[np.ndarray, np.ndarray]:
        """From every available initial camera: the cameras [R, N, V] and the counts [R, N, K, C]."""
        index, cameras = self.choices(policy, views)
        return self.by_first(cameras.cpu().numpy(), STOP), self.by_first(self.counts(index, cameras))

    def greedy_oracle(self, threshold: int) -> Policy:
        """Tries each camera against the labels, and takes the one that scores best now."""

        def policy(state: State) -> Tensor:
            remaining = state.remaining
            episode, camera = remaining.nonzero(as_tuple=True)
            scores = torch.zeros(remaining.shape, device=remaining.device)
            if len(episode):
                seen = state.cameras.masked_fill(~state.mask, STOP)[episode]
                index = torch.searchsorted(self.rows, state.rows)[episode]
                counts = self.counts(index, torch.cat([seen, camera[:, None]], dim=1))
                scores[episode, camera] = torch.tensor(self.task.score(counts[:, threshold])).to(scores)
            return best_remaining(scores, remaining)

        return policy


Measure = Callable[[SampleBlock], tuple[np.ndarray, ...]]
"""Gives arrays whose first axis is the block's rows."""


class Scorer:
    """The workers share the rows. Features pass through memory a block at a time."""

    def __init__(self, task: Task, source: Features, rows: np.ndarray, workers: WorkerGroup) -> None:
        self.task, self.source, self.rows, self.workers = task, source, rows, workers
        self.network, self.samples, self.device = source.network, source.samples, source.device
        self.available = self.samples.available[rows]
        self.sampling = self.samples.sampling(rows)
        self._table: dict[CameraSet, np.ndarray] = {}

    @torch.no_grad()
    def measure(self, measures: Sequence[Measure], advance: Advance | None = None) -> list[list[np.ndarray]]:
        """Each measure's arrays for all rows, from one pass over the features."""
        mine, results = self.workers.share(self.rows), []
        for part in blocks(len(mine), rows_at_once(self.network, self.available.shape[1])):
            block = SampleBlock(self.task, self.source, mine[part])
            results.append([measure(block) for measure in measures])
            if advance:
                advance(len(block.rows))
        by_block = [result for worker in self.workers.gather(results) for result in worker]
        return [
            [np.concatenate(arrays) for arrays in zip(*of_measure, strict=True)]
            for of_measure in zip(*by_block, strict=True)
        ]

    def run(
        self,
        sets: Sequence[CameraSet],
        policies: dict[str, Policy],
        views: int,
        advance: Advance | None = None,
    ) -> dict[str, PolicyScores]:
        """In one pass, enter these sets in the table and play these policies."""
        new = [cameras for cameras in dict.fromkeys(sets) if cameras not in self._table]
        measures: list[Measure] = [
            partial(SampleBlock.play, policy=each, views=views) for each in policies.values()
        ]
        if new:
            measures.append(lambda block: (block.of_sets(new),))
        results = self.measure(measures, advance) if measures else []
        if new:
            self._table.update(zip(new, results.pop()[0].swapaxes(0, 1), strict=True))
        return {name: self.scores(*result) for name, result in zip(policies, results, strict=True)}

    def table(self, sets: Sequence[CameraSet]) -> np.ndarray:
        """[R, S, K, C] for sorted camera sets. Those not yet in the table cost one more pass."""
        self.run(sets, {}, 0)
        return np.stack([self._table[cameras] for cameras in sets], axis=1)

    def known_sets(self, size: int) -> list[CameraSet]:
        """The sets of this size that are in the table."""
        return [cameras for cameras in self._table if len(cameras) == size]

    def play(self, policy: Policy, views: int) -> PolicyScores:
        return self.run([], {"policy": policy}, views)["policy"]

    def scores(self, cameras: np.ndarray, counts: np.ndarray) -> PolicyScores:
        """Of episodes that asked for `cameras` [R, N, V]. A camera that is not available gave no view."""
        there = np.take_along_axis(self.available[:, None], cameras, axis=2) & (cameras != STOP)
        return PolicyScores(counts, self.available, there.sum(axis=2), np.where(there, cameras, STOP))

    def all_views(self) -> PolicyScores:
        counts = self.table([tuple(self.samples.in_use)])
        return PolicyScores(
            counts, np.ones((len(counts), 1), bool), self.available.sum(axis=1, keepdims=True)
        )
