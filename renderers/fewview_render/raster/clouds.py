"""Drawing a point cloud with the rasteriser, as shaded discs."""

import numpy as np

from fewview_render.camera import Camera
from fewview_render.geometry import has_hue
from fewview_render.raster.canvas import Canvas
from fewview_render.raster.coverage import cover_discs, project
from fewview_render.raster.shading import light


class CloudPainter:
    """Holds what all views of a cloud share. The points must lie in front of every camera."""

    def __init__(
        self, points: np.ndarray, normals: np.ndarray, radii: np.ndarray, colours: np.ndarray | None
    ) -> None:
        self._points, self._radii, self._coloured = points, radii, has_hue(colours)
        self._normals = np.ascontiguousarray(normals.T, np.float32)
        self._colours = np.full((3, len(points)), 255, np.uint8)
        if colours is not None:
            self._colours[:] = colours.T

    def image(self, camera: Camera) -> np.ndarray:
        return self._cover(camera, 2).image(self._coloured)

    def depth(self, camera: Camera) -> np.ndarray:
        return self._cover(camera, 1).depth()

    def _cover(self, camera: Camera, density: int) -> Canvas:
        canvas, lit = Canvas(camera, density), light(self._normals, self._colours, camera.rotation[2])
        screen, _ = project(self._points, canvas.matrix)
        focal = camera.K[0, 0] * density
        cover_discs(screen, self._normals, self._radii, camera.rotation, focal, lit, canvas.samples)
        return canvas
