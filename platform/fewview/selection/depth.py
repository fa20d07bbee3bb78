"""What a depth sensor beside each camera would measure. Only the next-best-view baselines ask."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from fewview_data.rigs.projection import resized
from fewview_data.store import Store
from fewview_render.camera import Camera

OBJECT_PIXELS = 64
OBJECT_REACH = 1.25  # the frames span −1 to 1, and an object seen from above may be a little taller
OBJECT_VOXELS = 20


@dataclass(frozen=True)
class DepthSensor:
    depth: Callable[[int, int], np.ndarray]
    """Of a row from a camera: [H, W] along that camera's z axis, and 0 where there is no surface."""
    cameras: list[Camera]
    """Pinhole cameras of the depth maps' size."""
    low: np.ndarray
    high: np.ndarray
    """The corners [3] of the box that matters."""
    spacing: float
    """How far apart the points of a well observed surface are, at most."""
    voxel: float
    """The side of a cell of the occupancy grid."""
    framed: bool
    """Whether every camera has all that matters in its frame, so that what lies outside one is empty."""
    note: str
    """For the result tables."""


def stored_depth(store: Store) -> DepthSensor | None:
    """The depth maps that were rendered with the objects, if any were."""
    if not store.manifest.depth:
        return None
    side = min(OBJECT_PIXELS, *store.manifest.size)

    def depth(row: int, camera: int) -> np.ndarray:
        # Nearest, since a mean across an edge is a surface that is not there.
        return cv2.resize(
            store.depths([row], [camera])[0], (side, side), interpolation=cv2.INTER_NEAREST_EXACT
        )

    return DepthSensor(
        depth,
        [resized(camera, side, side) for camera in store.manifest.cameras],
        low=np.full(3, -OBJECT_REACH),
        high=np.full(3, OBJECT_REACH),
        spacing=3 / side,
        voxel=2 * OBJECT_REACH / OBJECT_VOXELS,
        framed=True,
        note="uses depth maps",
    )
