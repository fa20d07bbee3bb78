"""Drawing a mesh with the rasteriser."""

import numpy as np

from fewview_render.camera import Camera
from fewview_render.geometry import Mesh
from fewview_render.raster.canvas import WHITE, Canvas
from fewview_render.raster.clipping import NEAR, clip
from fewview_render.raster.coverage import cover_triangles, project
from fewview_render.raster.shading import face_normals, light
from fewview_render.raster.surface import paint, surface_of

SETBACK = 5e-5
"""The share of its depth by which the back of a face is moved away, so that a front in its place shows.

It is a fifteenth of a pixel at the default size, and well above the rounding of a file's coordinates.
"""


class MeshPainter:
    """Holds what all views of a mesh share."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.coloured = mesh.coloured
        self.normals = face_normals(mesh.vertices, mesh.faces)
        self.setback = SETBACK if mesh.sided else 0.0
        self._colours = np.full((3, len(mesh.faces)), 255, np.uint8)
        if mesh.face_colours is not None:
            self._colours[:] = mesh.face_colours.T
        varies = mesh.vertex_colours is not None or mesh.textures or mesh.transparency
        self._surface = surface_of(mesh) if varies else None

    def image(self, camera: Camera, background: tuple[int, int, int] = WHITE) -> np.ndarray:
        canvas = Canvas(camera, 2, background)
        lit = light(self.normals, self._colours, camera.rotation[2])
        if self._surface is None:
            self._cover(canvas, lit, self.setback)
        else:
            self._cover(canvas, np.arange(len(lit), dtype=np.int32), self.setback)
            paint(canvas.samples, self._rays(canvas), lit, self._surface)
        return canvas.image(self.coloured or len(set(background)) > 1)

    def depth(self, camera: Camera) -> np.ndarray:
        canvas = Canvas(camera, 1)
        self._cover(canvas, np.arange(len(self.mesh.faces), dtype=np.int32), 0.0)
        return canvas.depth()

    def _rays(self, canvas: Canvas) -> np.ndarray:
        rays = np.einsum("vi,ji->vj", self.mesh.vertices, canvas.matrix[:, :3]) + canvas.matrix[:, 3]
        return np.ascontiguousarray(rays)

    def _cover(self, canvas: Canvas, marks: np.ndarray, setback: float) -> None:
        faces = self.mesh.faces
        screen, nearest = project(self.mesh.vertices, canvas.matrix)
        if nearest <= NEAR:
            vertices, faces, origins = clip(self.mesh.vertices, faces, canvas.matrix)
            screen, marks = project(vertices, canvas.matrix)[0], marks[origins]
        holes = (self._surface, self._rays(canvas), canvas.density) if self.mesh.transparency else None
        cover_triangles(screen, faces, marks, canvas.samples, setback, holes)
