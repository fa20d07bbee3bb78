"""The default back end: perspective, depth-buffered, two-sided and anti-aliased, with no system library."""

import numpy as np

from fewview_render.camera import Camera
from fewview_render.geometry import Mesh
from fewview_render.raster.canvas import WHITE
from fewview_render.raster.meshes import MeshPainter


def draw(mesh: Mesh, camera: Camera, background: tuple[int, int, int] = WHITE) -> np.ndarray:
    """A mesh as it stands in the world: uint8 [H, W, 3], or [H, W] where nothing has a colour."""
    return MeshPainter(mesh).image(camera, background)
