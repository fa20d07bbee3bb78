"""A grid of cells around what the cameras watch, and the chance that a camera's ray reaches a cell."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from fewview_render.camera import Camera

LEAST_CHANCE = 0.01


class Volume:
    """Cubic cells of this side that fill a box. A cell is named by its three whole coordinates."""

    def __init__(self, low: np.ndarray, high: np.ndarray, side: float, cameras: Sequence[Camera]) -> None:
        self.low, self.side = low, side
        self.shape = tuple(np.ceil(np.round((high - low) / side, 6)).astype(int).tolist())
        self._eyes = (np.stack([camera.position for camera in cameras]) - low) / side
        self._matrices = np.stack(
            [camera.K @ np.column_stack([camera.rotation, camera.translation]) for camera in cameras]
        )
        self._sizes = np.array([(camera.width, camera.height) for camera in cameras])

    def cells_of(self, points: np.ndarray) -> np.ndarray:
        """The distinct cells [M, 3] that hold any of the points [P, 3]."""
        cells = np.floor((points - self.low) / self.side).astype(np.int64)
        inside = cells[((cells >= 0) & (cells < self.shape)).all(axis=1)]
        numbers = np.unique(np.ravel_multi_index(tuple(inside.T), self.shape))
        return np.column_stack(np.unravel_index(numbers, self.shape))

    def project(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each camera and cell: the pixel [N, M, 2], the depth [N, M], and whether it is in the frame."""
        centres = self.low + (cells + 0.5) * self.side
        local = centres @ self._matrices[:, :, :3].swapaxes(1, 2) + self._matrices[:, None, :, 3]
        depth = local[..., 2]
        pixels = np.rint(local[..., :2] / np.maximum(depth, 1e-9)[..., None])
        shown = (depth > 0) & ((pixels >= 0) & (pixels < self._sizes[:, None])).all(axis=2)
        return (pixels * shown[..., None]).astype(np.int64), depth, shown

    def expected(self, opacity: np.ndarray, cells: np.ndarray, shown: np.ndarray, start: int) -> np.ndarray:
        """[N] how many of the `cells` [M, 3] that it is `shown` [N, M] each camera can expect to see.

        A cell on the way stops a ray with the chance `opacity`, from `start` steps before the goal.
        """
        return _expected(opacity, np.ascontiguousarray(cells), np.ascontiguousarray(shown), self._eyes, start)


@njit(cache=True)
def _expected(
    opacity: np.ndarray, cells: np.ndarray, shown: np.ndarray, eyes: np.ndarray, start: int
) -> np.ndarray:
    totals = np.zeros(len(eyes))
    width, length, height = opacity.shape
    for camera in range(len(eyes)):
        for goal in range(len(cells)):
            if not shown[camera, goal]:
                continue
            x, y, z = cells[goal, 0] + 0.5, cells[goal, 1] + 0.5, cells[goal, 2] + 0.5
            dx, dy, dz = eyes[camera, 0] - x, eyes[camera, 1] - y, eyes[camera, 2] - z
            steps = max(abs(dx), abs(dy), abs(dz), 1.0)  # one for each layer of cells that the ray crosses
            dx, dy, dz = dx / steps, dy / steps, dz / steps
            chance = 1.0
            for step in range(start, int(steps) + 1):
                a, b, c = x + step * dx, y + step * dy, z + step * dz
                if chance < LEAST_CHANCE or not (0 <= a < width and 0 <= b < length and 0 <= c < height):
                    break
                chance *= 1 - opacity[int(a), int(b), int(c)]
            totals[camera] += chance
    return totals
