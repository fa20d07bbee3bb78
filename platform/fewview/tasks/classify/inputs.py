"""Images and labels for classification, with augmentation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from fewview.config.classify import ClassifyKeys
from fewview.tasks.inputs import Arrays, Inputs
from fewview_data.store import Store
from fewview_render.codec import coloured

MOST_BLUR = 0.02  # the Gaussian's deviation, as a share of the image's width


@dataclass(frozen=True)
class ClassInputs(Inputs):
    keys: ClassifyKeys
    classes: tuple[str, ...]

    def annotations(self, store: Store) -> list[int | None]:
        # By name: another store may hold only some of the classes, and so number them otherwise.
        numbers = [self.classes.index(name) for name in store.manifest.classes]
        return [numbers[label] if label >= 0 else None for label in store.labels]

    def targets(self, annotations: Sequence[int]) -> Arrays:
        return {"labels": np.array(annotations, np.int64)}

    def view(
        self, image: np.ndarray, camera: int, rng: np.random.Generator | None = None, annotation: Any = None
    ) -> Arrays:
        if rng is not None:
            image = self._augmented(image, rng)
        return {"images": coloured(image)}

    def _augmented(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        keys = self.keys
        height, width = image.shape[:2]
        if keys.flip and rng.random() < 0.5:
            image = cv2.flip(image, 1)
        turn, zoom, *shift = rng.uniform(-1, 1, 4) * (keys.turn, keys.zoom, keys.shift, keys.shift)
        warp = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), turn, 1 + zoom)
        warp[:, 2] += np.multiply(shift, (width, height))
        image = cv2.warpAffine(image, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
        if rng.random() < keys.blur:
            image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.25, 1) * MOST_BLUR * width)
        return image
