"""The half of a task that turns images and labels into arrays. Data workers run it, so it needs no torch."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewview_data.store import Store
from fewview_render.codec import decode_image

Arrays = dict[str, np.ndarray]
Seed = tuple[int, ...]


class Inputs(ABC):
    @abstractmethod
    def annotations(self, store: Store) -> Sequence[Any]:
        """What is known to be true of each row, in any form. None where a row has no labels."""

    @abstractmethod
    def targets(self, annotations: Sequence[Any]) -> Arrays:
        """What `Task.loss` and `Task.counts` compare an output with: arrays [B, ...], padded if need be."""

    @abstractmethod
    def view(
        self, image: np.ndarray, camera: int, rng: np.random.Generator | None = None, annotation: Any = None
    ) -> Arrays:
        """One view as the network's `encode` takes it, from uint8 [H, W] or [H, W, 3] of the store's size.

        `rng` asks for augmentation. `annotation` is given in training only, for per-view targets.
        """

    def scored(self, annotations: Sequence[Any]) -> int:
        """How many things a score of these samples counts, such as objects or people."""
        return len(annotations)

    def block_length(self, annotations: Sequence[Any]) -> int:
        """How many neighbouring rows are so alike that they count as one sample in an interval."""
        return 1


@dataclass(frozen=True)
class Sampling:
    """How much evidence some rows hold."""

    block: int = 1
    """This many neighbouring rows count as one independent sample."""
    things: float = 1
    """The mean number of things that a row's score counts."""


def stack_views(views: Sequence[Arrays]) -> Arrays:
    return {name: np.stack([view[name] for view in views]) for name in views[0]}


class Samples:
    """A store as a task sees it, with the cameras that are shut off masked."""

    def __init__(self, store: Store, inputs: Inputs, cameras: Sequence[int] | None, augment: bool) -> None:
        self.store, self.inputs, self.augment = store, inputs, augment
        self.in_use = list(range(store.manifest.camera_count) if cameras is None else sorted(cameras))

    def __reduce__(self) -> tuple[Any, ...]:
        return Samples, (self.store, self.inputs, self.in_use, self.augment)

    @cached_property
    def available(self) -> np.ndarray:
        """[rows, cameras] whether a view exists and may be used."""
        return self.store.available & np.isin(np.arange(self.store.manifest.camera_count), self.in_use)

    @cached_property
    def annotations(self) -> Sequence[Any]:
        return self.inputs.annotations(self.store)

    def split(self, name: str) -> np.ndarray:
        """The rows of a split that have labels and at least one usable view."""
        rows = self.store.split(name)
        labelled = np.array([self.annotations[row] is not None for row in rows], bool)
        return rows[labelled & self.available[rows].any(axis=1)]

    @property
    def final_split(self) -> str:
        """The one that a finished training is scored on."""
        return "test" if self.scored(self.split("test")) else "validation"

    def scored(self, rows: np.ndarray) -> int:
        """Rows in which there is nothing to count have no score."""
        return self.inputs.scored([self.annotations[row] for row in rows])

    def sampling(self, rows: np.ndarray) -> Sampling:
        return Sampling(self._block_length, self.scored(rows) / len(rows))

    @cached_property
    def _block_length(self) -> int:
        return self.inputs.block_length([each for each in self.annotations if each is not None])

    def for_selector(self) -> "Samples":
        """The views that the selector is trained on."""
        return self

    def annotation(self, row: int, seed: Seed | None) -> Any:
        """With `image`, the place for an augmentation that changes what is true of a sample."""
        return self.annotations[row]

    def image(self, content: bytes, row: int, camera: int, seed: Seed | None) -> np.ndarray:
        return decode_image(content)

    def targets(self, rows: np.ndarray, seed: Seed | None = None) -> Arrays:
        """`seed` is that of the views that they go with."""
        return self.inputs.targets([self.annotation(row, seed) for row in rows.tolist()])

    def views(
        self,
        rows: np.ndarray,
        cameras: np.ndarray,
        seed: Seed | None = None,
        encoded: Sequence[bytes | None] | None = None,
    ) -> Arrays:
        """The view of each (row, camera) pair, read from the store unless `encoded` holds its file.

        `seed` asks for training views. Each has a generator of its own, so it is the same in any batch.
        """
        files = self.store.encoded(rows, cameras) if encoded is None else encoded
        views = []
        for row, camera, content in zip(rows.tolist(), cameras.tolist(), files, strict=True):
            assert content is not None, "an unavailable view was asked for"
            rng = np.random.default_rng([*seed, row, camera]) if seed and self.augment else None
            annotation = self.annotation(row, seed) if seed else None
            views.append(self.inputs.view(self.image(content, row, camera, seed), camera, rng, annotation))
        return stack_views(views)
