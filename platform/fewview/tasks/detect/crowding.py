"""Denser crowds to train on: the people of a second frame are pasted into every view of the first.

The cameras stand still, so a person who is cut out of each view and pasted at the same pixels stands at one
place on the ground, and hides or is hidden by the others as a real one would.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from fewview.tasks.inputs import Inputs, Samples, Seed
from fewview_base.spacing import evenly_spaced
from fewview_data.rigs.labels import positions
from fewview_data.rigs.projection import at_height, project
from fewview_data.rigs.rig import Person
from fewview_data.store import Store
from fewview_render.camera import Camera
from fewview_render.codec import coloured

NEAREST_METRES = 0.45
OFFERS = 12  # frames that are tried for one whose people stand in nobody's place
BACKGROUND_FRAMES = 15
FOREGROUND_LEVELS = 14
BODY = np.array(list(itertools.product((-0.35, 0, 0.35), (-0.35, 0, 0.35), np.linspace(0, 2.05, 6))))


class CrowdedSamples(Samples):
    """A share of the augmented frames have guests, who come from the training split alone."""

    def __init__(
        self,
        store: Store,
        inputs: Inputs,
        cameras: Sequence[int] | None,
        augment: bool,
        share: float,
        selector_inputs: Inputs | None = None,
    ) -> None:
        super().__init__(store, inputs, cameras, augment)
        self.share, self.selector_inputs = share * augment, selector_inputs

    def __reduce__(self) -> tuple[Any, ...]:
        parts = self.store, self.inputs, self.in_use, self.augment, self.share, self.selector_inputs
        return CrowdedSamples, parts

    def for_selector(self) -> Samples:
        if not self.selector_inputs:
            return self
        return CrowdedSamples(self.store, self.selector_inputs, self.in_use, self.augment, self.share)

    def annotation(self, row: int, seed: Seed | None) -> list[Person]:
        guest = self.guest(row, seed)
        return self.annotations[row] + ([] if guest is None else self.annotations[guest])

    def image(self, content: bytes, row: int, camera: int, seed: Seed | None) -> np.ndarray:
        image = super().image(content, row, camera, seed)
        if (guest := self.guest(row, seed)) is None:
            return image
        lens = self.store.manifest.cameras[camera]
        return paste(
            background(self.store, camera),
            (coloured(image), distances(lens, self.annotations[row])),
            (coloured(self.store.images([guest], [camera])[0]), distances(lens, self.annotations[guest])),
        )

    def guest(self, row: int, seed: Seed | None) -> int | None:
        """The frame whose people join this one's, the same for each of its views."""
        if not seed:
            return None
        rng = np.random.default_rng([*seed, row, self.store.manifest.camera_count])  # no view's stream
        if rng.random() >= self.share:
            return None
        hosts = positions(self.annotations[row])
        for other in rng.choice(self._train, OFFERS).tolist():
            guests = positions(self.annotations[other])
            apart = np.linalg.norm(hosts[:, None] - guests, axis=-1) >= NEAREST_METRES
            if len(guests) and apart.all() and self.available[other, self.available[row]].all():
                return other
        return None

    @functools.cached_property
    def _train(self) -> np.ndarray:
        return self.split("train")


def paste(
    empty: np.ndarray, host: tuple[np.ndarray, np.ndarray], guest: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Host and guest are each an image and its `distances`. Where both show somebody, the nearer one wins."""
    (ours, our_distance), (theirs, their_distance) = host, guest
    # Cameras adjust their exposure, which would make the whole ground look like somebody.
    theirs, empty = _exposed_as(ours, theirs), _exposed_as(ours, empty)
    shows = np.isfinite(their_distance) & _foreground(theirs, empty)
    shows &= (their_distance < our_distance) | ~_foreground(ours, empty)
    return cv2.copyTo(theirs, shows.view(np.uint8), ours.copy())


def distances(camera: Camera, people: Sequence[Person]) -> np.ndarray:
    """[H, W] metres to the nearest person whose body may cover the pixel, and infinity where none may."""
    nearest = np.full((camera.height, camera.width), np.inf, np.float32)
    standing = positions(people)
    bodies = project(camera, at_height(standing, 0)[:, None] + BODY)
    for position, pixels in zip(standing, bodies, strict=True):
        if len(pixels := pixels[np.isfinite(pixels[:, 0])]):
            (left, top), (right, bottom) = np.ceil([pixels.min(0), pixels.max(0)]).clip(0).astype(int)
            box = nearest[top:bottom, left:right]
            np.minimum(box, np.hypot(*(position - camera.position[:2])), out=box)
    return nearest


@functools.lru_cache(maxsize=64)
def background(store: Store, camera: int) -> np.ndarray:
    """The camera's view with nobody in it: the median over training frames."""
    rows = store.split("train")
    rows = rows[store.available[rows, camera]]
    rows = rows[evenly_spaced(BACKGROUND_FRAMES, len(rows))]
    images = np.stack([coloured(image) for image in store.images(rows, [camera] * len(rows))], axis=-1)
    return np.sort(images, kind="stable")[..., len(rows) // 2].copy()


def _exposed_as(model: np.ndarray, image: np.ndarray) -> np.ndarray:
    ratios = (model[::8, ::8] + 1.0) / (image[::8, ::8] + 1.0)
    return cv2.transform(image, np.diag(np.median(ratios, axis=(0, 1))))


def _foreground(image: np.ndarray, empty: np.ndarray) -> np.ndarray:
    change = cv2.cvtColor(cv2.absdiff(image, empty), cv2.COLOR_RGB2GRAY)
    return cv2.morphologyEx(change, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > FOREGROUND_LEVELS
