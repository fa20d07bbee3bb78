"""The box that a standing person makes in a camera, and how well a detected box matches it."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from fewview_data.rigs.projection import project
from fewview_render.camera import Camera

# Points of a person's outline: metres to the side, and the share of their height.
OUTLINE = np.array(
    [(0, 1), *((side * x, z) for x, z in [(0.25, 0.8), (0.25, 0.45), (0.15, 0)] for side in (-1, 1))]
)
PERFECT_MATCH = 7.0
"""The evidence of a box that is exactly where it is expected. Evidence is in units of log likelihood."""
HIDDEN_FEET = 2.5
"""The most that a box loses for ending too high, since feet are often hidden."""
TAIL = 5.0  # degrees of freedom of the errors' t distribution: children and outstretched arms are not rare
WIDEST_ERROR = 6.0  # deviations to the side, past which a box is not compared at all


@dataclass(frozen=True)
class Body:
    """The typical person of some footage."""

    heights: tuple[float, ...]
    """Metres, as each camera measures it. A calibration from floor points is least sure about heights."""
    reach: float = 0.15
    """Metres by which the nearer foot stands in front of the person."""
    deviations: tuple[float, float, float] = (0.06, 0.06, 0.06)
    """Of a box's middle, top and bottom, as shares of the person's size in the image."""


def expected_boxes(camera: Camera, positions: np.ndarray, height: float, reach: float) -> np.ndarray:
    """[n, 6] for people at [n, 2]: the box within the image, the size in pixels, and the share in view."""
    away = positions - camera.position[:2]
    away /= np.maximum(np.linalg.norm(away, axis=1, keepdims=True), 1e-9)
    points = np.zeros((len(positions), len(OUTLINE), 3))
    points[..., :2] = positions[:, None] + OUTLINE[:, :1] * (away[:, None, ::-1] * (1, -1))
    points[:, OUTLINE[:, 1] == 0, :2] -= reach * away[:, None]
    points[..., 2] = OUTLINE[:, 1] * height
    pixels = project(camera, points)
    whole = np.nan_to_num(np.stack([np.fmin.reduce(pixels, axis=1), np.fmax.reduce(pixels, axis=1)], axis=1))
    shown = np.clip(whole, -0.5, (camera.width - 0.5, camera.height - 0.5))
    sides, shown_sides = (np.diff(corners, axis=1)[:, 0] for corners in (whole, shown))
    share = shown_sides.prod(axis=1) / np.maximum(sides.prod(axis=1), 1)
    return np.column_stack([shown.reshape(-1, 4), np.maximum(sides.max(axis=1), 1), share])


@numba.njit(cache=True)
def errors(expected: np.ndarray, box: np.ndarray) -> tuple[float, float, float]:
    """How far a box's middle, top and bottom are from the expected ones, as shares of the person's size."""
    middle = (box[0] + box[2] - expected[0] - expected[2]) / 2
    return middle / expected[4], (box[1] - expected[1]) / expected[4], (box[3] - expected[3]) / expected[4]


@numba.njit(cache=True)
def evidence(expected: np.ndarray, box: np.ndarray, deviations: tuple[float, float, float]) -> np.ndarray:
    """[n] how much a box speaks for a person with each of the `expected` boxes [n, 6]; 0 if not at all."""
    found = np.zeros(len(expected))
    for row in range(len(expected)):
        aside = abs(box[0] + box[2] - expected[row, 0] - expected[row, 2]) / 2
        if expected[row, 5] > 0 and aside < WIDEST_ERROR * deviations[0] * expected[row, 4]:
            middle, top, bottom = errors(expected[row], box)
            feet = _surprise(bottom / deviations[2])
            if bottom < 0:
                feet = min(feet, HIDDEN_FEET - bottom)
            loss = _surprise(middle / deviations[0]) + _surprise(top / deviations[1]) + feet
            # A box that the image's edge cuts says less: the edge alone makes its sides agree.
            found[row] = max(PERFECT_MATCH - loss, 0) * box[4] * math.sqrt(expected[row, 5])
    return found


@numba.njit(cache=True)
def _surprise(deviations: float) -> float:
    return (TAIL + 1) / 2 * math.log1p(deviations**2 / TAIL)


@numba.njit(cache=True)
def unhidden(expected: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """[n] the share of each expected person that is in view, and not behind one of the `boxes`."""
    shares = expected[:, 5].copy()
    for row in range(len(expected)):
        left, top, right, bottom = expected[row, :4]
        for box in range(len(boxes)):
            width = min(right, boxes[box, 2]) - max(left, boxes[box, 0])
            height = min(bottom, boxes[box, 3]) - max(top, boxes[box, 1])
            if width > 0 and height > 0:
                shares[row] *= 1 - width * height / ((right - left) * (bottom - top))
    return shares
