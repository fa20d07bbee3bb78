"""Frames and people as arrays, with view-coherent augmentation: a view's projection follows its pixels."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np

from fewview.config.detect import DetectKeys
from fewview.tasks.detect.heat_maps import peak_targets
from fewview.tasks.detect.persistence import block_length
from fewview.tasks.inputs import Arrays, Inputs
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.labels import boxes_in, feet, move_boxes, positions, stored_people
from fewview_data.rigs.projection import (
    PERSON_METRES,
    at_height,
    in_frame,
    project,
    resize_matrix,
    stretch,
)
from fewview_data.rigs.rig import Person, Rig
from fewview_data.store import Store
from fewview_render.camera import Camera
from fewview_render.codec import coloured

STRIDE = 8  # of a view's feature map
VIEW_SIGMA = 1.0  # in cells of that map
GREY = (114, 114, 114)


class FrameInputs(Inputs):
    def __init__(self, keys: DetectKeys, rig: Rig) -> None:
        self.keys = keys
        self.grid = dataclasses.replace(rig.ground, cell=keys.cell)
        self.stored_size = rig.cameras[0].height, rig.cameras[0].width
        scale = min(1, keys.person_px / typical_person_px(rig.cameras, self.grid)) if keys.person_px else 1
        height, width = (16 * max(round(side * scale / 16), 2) for side in self.stored_size)
        self.size = height, width
        self.map_size = height // STRIDE, width // STRIDE

    def annotations(self, store: Store) -> list[list[Person] | None]:
        return stored_people(store)

    def scored(self, annotations: Sequence[list[Person]]) -> int:
        return sum(map(len, annotations))

    def block_length(self, annotations: Sequence[list[Person]]) -> int:
        return block_length([positions(people) for people in annotations])

    def targets(self, annotations: Sequence[list[Person]]) -> Arrays:
        """`maps` for the loss, and `people` [B, P, 2] in metres, padded with NaN."""
        people = np.full((len(annotations), max(map(len, annotations), default=0), 2), np.nan, np.float32)
        maps = np.zeros((len(annotations), 4, *self.grid.shape), np.float32)
        for index, frame in enumerate(annotations):
            people[index, : len(frame)] = positions(frame)
            cells, sigma = self.grid.to_cells(positions(frame)), self.keys.sigma / self.grid.cell
            maps[index] = peak_targets(cells, cells[:, :0], self.grid.shape, sigma)
        return {"maps": maps, "people": people}

    def view(
        self,
        image: np.ndarray,
        camera: int,
        rng: np.random.Generator | None = None,
        annotation: list[Person] | None = None,
    ) -> Arrays:
        """`scale` and `shift` say where the image went, in coordinates that span it from −1 to 1."""
        image = coloured(stretch(image, self.size))
        scale, shift = (np.ones(2), np.zeros(2)) if rng is None else self._draw_warp(rng)
        size = np.array(self.size[::-1])
        warp = np.diag([*scale, 1])
        warp[:2, 2] = shift * size / 2 + (1 - scale) * (size - 1) / 2
        if rng is not None:
            image = cv2.warpAffine(self._tinted(image, rng), warp[:2], self.size[::-1], borderValue=GREY)
        view = {"images": image, "scale": scale.astype(np.float32), "shift": shift.astype(np.float32)}
        if annotation is not None:
            to_map = (
                resize_matrix(self.size, self.map_size) @ warp @ resize_matrix(self.stored_size, self.size)
            )
            boxes = move_boxes(boxes_in(annotation, camera)[1], to_map)
            view["maps"] = peak_targets(feet(boxes), boxes[:, 2:] - boxes[:, :2], self.map_size, VIEW_SIGMA)
            # A view without boxes may just not have been annotated, so it teaches nothing.
            view["boxed"] = np.array(len(boxes) > 0)
        return view

    def _draw_warp(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        mirror = -1 if self.keys.flip and rng.random() < 0.5 else 1
        zoom = 1 + self.keys.zoom * rng.uniform(-1, 1)
        return np.array([mirror * zoom, zoom]), 2 * self.keys.shift * rng.uniform(-1, 1, 2)

    def _tinted(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        gains = 1 + self.keys.tint * (rng.uniform(-1, 1) + rng.uniform(-0.3, 0.3, 3))
        return cv2.transform(image, np.diag(gains))


def typical_person_px(cameras: Sequence[Camera], grid: Ground) -> float:
    """The median height of a person in the images, over all cameras and the ground that each one sees."""
    heights = []
    for camera in cameras:
        soles = at_height(grid.centres(), 0)
        # By distance, since a camera that looks straight down sees people as wide as ever but with no height.
        distance = np.linalg.norm(soles[in_frame(camera, project(camera, soles))] - camera.position, axis=-1)
        heights.append(camera.K[1, 1] * PERSON_METRES / distance)
    return float(np.median(np.concatenate(heights)))
