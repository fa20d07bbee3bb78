"""Batches for super-resolution. Needs neither Ray nor torch."""

from dataclasses import dataclass

import cv2
import numpy as np

from fewview.config.transmit import SCALE
from fewview.training.batches import Batch, Batches
from fewview.transmission.link.images import sized, whole_view

STEPS_AN_EPOCH = 200
CANDIDATES = 3


@dataclass(frozen=True)
class Crops(Batches):
    """An epoch is a number of steps, since a small store has as many different crops as one needs."""

    @property
    def epochs(self) -> int:
        return -(-self.recipe.transmit.superres.steps // STEPS_AN_EPOCH)

    @property
    def per_epoch(self) -> int:
        return -(-self.recipe.transmit.superres.steps // self.epochs)

    def __call__(self, step: int) -> Batch:
        seed = (self.recipe.seed, SCALE, step)
        rng = np.random.default_rng(seed)
        rows = rng.choice(self.rows, self.recipe.batch)
        available = self.samples.available[rows]
        cameras = (rng.random(available.shape) + available).argmax(axis=1)
        places = np.split(np.arange(len(rows)), self.workers)[self.rank]
        frames = self.samples.store.images(rows[places], cameras[places])
        wholes = [
            self._crop(frame, np.random.default_rng([*seed, 1 + place]))
            for frame, place in zip(frames, places, strict=True)
        ]
        views = {
            "whole": np.stack(wholes),
            "small": np.stack([sized(crop, len(crop) // SCALE) for crop in wholes]),
        }
        chosen = cameras[places, None]
        mask, draws = chosen >= 0, np.empty(0)
        return Batch(step, seed, rows[places], {}, available[places], chosen, chosen, mask, draws, views, {})

    def _crop(self, frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The busiest of a few: plain background teaches nothing."""
        keys = self.recipe.transmit
        whole, side = whole_view(frame, keys.whole), SCALE * min(keys.superres.crop, keys.small)
        corners = rng.integers(keys.whole - side + 1, size=(CANDIDATES, 2))
        crops = [whole[top : top + side, left : left + side] for top, left in corners]
        crop = max(crops, key=lambda crop: cv2.norm(crop[1:, 1:], crop[:-1, :-1], cv2.NORM_L2SQR))
        return cv2.flip(crop, 1) if rng.random() < 0.5 else crop
