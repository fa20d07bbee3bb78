"""Two next-best-view baselines from 3D reconstruction, adapted to fixed cameras.

They choose by geometry alone, from the depth of the views that were seen.
"""

from abc import ABC, abstractmethod

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from fewview.selection.depth import DepthSensor
from fewview.selection.rays import Volume
from fewview.selection.rollout import Policy, State, best_remaining

NEAR = 2.5
"""In cells. Within it a point of a fully observed plane has 20 neighbours, and one on its edge 12."""
DENSE = 15
UNKNOWN_OPACITY = 0.3

Depths = dict[int, np.ndarray]
"""By camera."""


class NextBest(ABC):
    def __init__(self, sensor: DepthSensor, side: float) -> None:
        self.sensor, self.volume = sensor, Volume(sensor.low, sensor.high, side, sensor.cameras)
        self._known: dict[tuple[int, frozenset[int]], np.ndarray] = {}  # the same for every network

    @abstractmethod
    def gains(self, depths: Depths) -> np.ndarray:
        """[N] what each camera is expected to add to these views."""

    def __call__(self, state: State) -> Tensor:
        remaining = state.remaining
        gains = np.zeros(remaining.shape)
        for episode in remaining.any(dim=1).nonzero()[:, 0].tolist():
            row, seen = int(state.rows[episode]), frozenset(state.cameras[episode].tolist())
            if (row, seen) not in self._known:
                depths = {camera: self.sensor.depth(row, camera) for camera in seen}
                self._known[row, seen] = self.gains(depths)
            gains[episode] = self._known[row, seen]
        return best_remaining(torch.from_numpy(gains).to(remaining.device), remaining)

    def surface(self, depths: Depths) -> np.ndarray:
        """The cells [M, 3] in which the views found a point."""
        points = [self.sensor.cameras[camera].back_project(depth) for camera, depth in depths.items()]
        return self.volume.cells_of(np.concatenate(points))


class See(NextBest):
    """The camera that sees the most frontier points, past the points gathered so far."""

    def __init__(self, sensor: DepthSensor) -> None:
        super().__init__(sensor, sensor.spacing)

    def gains(self, depths: Depths) -> np.ndarray:
        points = self.surface(depths)
        opacity = np.zeros(self.volume.shape, np.float32)
        opacity[*points.T] = 1
        goals = self.frontier(points)
        # From two cells on, or a point's own neighbours would hide it from every slanting ray.
        return self.volume.expected(opacity, goals, self.volume.project(goals)[2], start=2)

    def frontier(self, points: np.ndarray) -> np.ndarray:
        """The sparsely observed points that have a densely observed neighbour."""
        pairs = KDTree(points).query_pairs(NEAR, output_type="ndarray")
        dense = np.bincount(pairs.ravel(), minlength=len(points)) >= DENSE
        across = pairs[dense[pairs[:, 0]] != dense[pairs[:, 1]]]
        found = points[np.unique(across[~dense[across]])]
        # Where the ground leaves the box it only looks sparse.
        walls = np.minimum(found, np.subtract(self.volume.shape, 1) - found)[:, :2].min(axis=1)
        return found[walls >= NEAR - 1]


class Voxel(NextBest):
    """The camera that can expect to see the most voxels that are not yet known to be free or occupied."""

    def __init__(self, sensor: DepthSensor) -> None:
        super().__init__(sensor, sensor.voxel)
        cells = np.indices(self.volume.shape).reshape(3, -1).T
        shown = self.volume.project(cells)[2]
        self.cells = cells[shown.all(axis=0) if sensor.framed else shown.any(axis=0)]
        self.pixels, self.distances, self.shown = self.volume.project(self.cells)

    def gains(self, depths: Depths) -> np.ndarray:
        free = np.zeros(len(self.cells), bool)
        for camera, depth in depths.items():
            measured = depth[self.pixels[camera, :, 1], self.pixels[camera, :, 0]]
            free |= self.shown[camera] & ((measured == 0) | (self.distances[camera] < measured))
        opacity = np.zeros(self.volume.shape, np.float32)
        opacity[*self.cells[~free].T] = UNKNOWN_OPACITY
        opacity[*self.surface(depths).T] = 1
        unknown = ~free & (opacity[*self.cells.T] < 1)
        return self.volume.expected(opacity, self.cells[unknown], self.shown[:, unknown], start=1)


def next_best_policies(sensor: DepthSensor) -> dict[str, Policy]:
    return {"see": See(sensor), "voxel": Voxel(sensor)}
