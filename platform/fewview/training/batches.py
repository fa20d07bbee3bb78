"""A batch is a function of the seed, the step and the worker's rank. Needs neither Ray nor torch."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewview.config.common import HEAD, STAGES
from fewview.config.recipe import Recipe
from fewview.tasks.inputs import Arrays, Samples, Seed

COPY_SEED = 1 << 31  # no recipe has it, so the cached copies are not views that the network has learnt


def copy_seeds(recipe: Recipe) -> list[Seed | None]:
    """Of the copies of the training split that the selector stage takes in turn; None is the plain one."""
    augmented: list[Seed | None] = [(COPY_SEED, n) for n in range(recipe.augmented_copies * recipe.augment)]
    return [None, *augmented] if recipe.plain_copy or not augmented else augmented


@dataclass(frozen=True)
class Batch:
    """One worker's B episodes."""

    step: int
    seed: Seed
    """For augmenting the views."""
    rows: np.ndarray
    targets: Arrays
    available: np.ndarray
    """[B, N]"""
    order: np.ndarray
    """[B, N] the cameras in a random order, with the available ones first."""
    cameras: np.ndarray
    """[B, V] the views to begin with: all that the task or head stage uses, or else the initial view."""
    mask: np.ndarray
    """[B, V]"""
    draws: np.ndarray
    """[B, T - 1, 1 + N] uniform numbers for exploration."""
    views: Arrays
    """Those views, column by column, ready for the network. Stages on cached features need none."""
    encoded: dict[tuple[int, int], bytes | None]
    """Joint stage: by (row, camera), the other views' files. They are decoded only if they are picked."""


@dataclass(frozen=True)
class Batches:
    stage: str
    recipe: Recipe
    samples: Samples
    rows: np.ndarray
    rank: int = 0
    workers: int = 1

    @property
    def per_epoch(self) -> int:
        return math.ceil(len(self.rows) / self.recipe.batch)

    def __call__(self, step: int) -> Batch:
        """The whole batch is drawn and then cut, so it is the same for any number of workers."""
        recipe, samples = self.recipe, self.samples
        epoch, place = divmod(step, self.per_epoch)
        seed = (recipe.seed, (*STAGES, HEAD).index(self.stage), epoch)
        # The last batch is filled up from the first, so that every worker's mean has the same weight.
        order = _order(seed, len(self.rows)).take(
            range(place * recipe.batch, (place + 1) * recipe.batch), mode="wrap"
        )
        rows = self.rows[order].repeat(recipe.episodes if self.stage == "selector" else 1)
        rng = np.random.default_rng([*seed, place, 1])
        available = samples.available[rows]
        count = available.shape[1]
        shuffled = np.argsort(rng.random(available.shape) + ~available, axis=1)
        cameras = shuffled[:, : self._view_count(rng, count)]
        draws = rng.random((len(rows), recipe.views - 1, 1 + count), np.float32)

        rows, available, shuffled, cameras, draws = (
            np.split(part, self.workers)[self.rank] for part in (rows, available, shuffled, cameras, draws)
        )
        mask = np.take_along_axis(available, cameras, axis=1)
        views, encoded = {}, {}
        if self.stage in ("task", "joint"):
            views = samples.views(rows[mask.T.nonzero()[1]], cameras.T[mask.T], seed)
        if self.stage == "joint":
            index, others = available.nonzero()
            pairs = zip(rows[index].tolist(), others.tolist(), strict=True)
            encoded = dict(zip(pairs, samples.store.encoded(rows[index], others), strict=True))
        seeds = copy_seeds(recipe) if self.stage == "selector" else [seed]
        targets = samples.targets(rows, seeds[step % len(seeds)])
        return Batch(step, seed, rows, targets, available, shuffled, cameras, mask, draws, views, encoded)

    def uniform(self, batch: Batch) -> Callable[[tuple[int, ...]], np.ndarray]:
        """Gives uniform numbers [B, *shape] for the batch's episodes, the same for any number of workers."""
        rng = np.random.default_rng([*batch.seed, batch.step, 2])
        return lambda shape: rng.random((self.workers, len(batch.rows), *shape), np.float32)[self.rank]

    def _view_count(self, rng: np.random.Generator, cameras: int) -> int:
        if self.stage == HEAD:
            return cameras
        if self.stage != "task":
            return 1
        least, most = self.recipe.train_views or (cameras, cameras)
        return int(rng.integers(min(least, cameras), min(most, cameras), endpoint=True))


@lru_cache(maxsize=2)
def _order(seed: Seed, count: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


Feed = Callable[[Batches, range], Iterable[Batch]]
"""Gives the batches of these steps, in order."""


def feed_here(batches: Batches, steps: range) -> Iterator[Batch]:
    return map(batches, steps)
