"""Drawing a mesh with the rasteriser."""

import numpy as np

from fewview_render.camera import Camera
from fewview_render.geometry import Mesh, Textures
from fewview_render.raster.canvas import WHITE, Canvas
from fewview_render.raster.clipping import NEAR, clip
from fewview_render.raster.coverage import cover_triangles, project
from fewview_render.raster.shading import face_normals, light, paint


class MeshPainter:
    """Holds what all views of a mesh share."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh = mesh
        self.coloured = mesh.coloured
        self.normals = face_normals(mesh.vertices, mesh.faces)
        self._colours = np.full((3, len(mesh.faces)), 255, np.uint8)
        if mesh.face_colours is not None:
            self._colours[:] = mesh.face_colours.T
        self._surface = None if mesh.vertex_colours is None and mesh.textures is None else _surface(mesh)

    def image(self, camera: Camera, background: tuple[int, int, int] = WHITE) -> np.ndarray:
        canvas = Canvas(camera, 2, background)
        lit = light(self.normals, self._colours, camera.rotation[2])
        if self._surface is None:
            self._cover(canvas, lit)
        else:
            self._cover(canvas, np.arange(len(lit), dtype=np.int32))
            screen = np.einsum("vi,ji->vj", self.mesh.vertices, canvas.matrix[:, :3]) + canvas.matrix[:, 3]
            paint(canvas.samples, screen, self.mesh.faces, lit, *self._surface)
        return canvas.image(self.coloured or len(set(background)) > 1)

    def depth(self, camera: Camera) -> np.ndarray:
        canvas = Canvas(camera, 1)
        self._cover(canvas, np.zeros(len(self.mesh.faces), np.int32))
        return canvas.depth()

    def _cover(self, canvas: Canvas, marks: np.ndarray) -> None:
        faces = self.mesh.faces
        screen, nearest = project(self.mesh.vertices, canvas.matrix)
        if nearest <= NEAR:
            vertices, faces, origins = clip(self.mesh.vertices, faces, canvas.matrix)
            screen, marks = project(vertices, canvas.matrix)[0], marks[origins]
        cover_triangles(screen, faces, marks, canvas.samples)


def _surface(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The last three arguments of `paint`. A face with no texture gets one white texel."""
    attributes = np.empty((len(mesh.vertices), 5), np.float32)
    textures = mesh.textures or Textures([], np.full(len(mesh.faces), -1), np.zeros((1, 2)))
    attributes[:, :3] = 255 if mesh.vertex_colours is None else mesh.vertex_colours
    attributes[:, 3:] = textures.uv
    images = [*textures.images, np.full((1, 1, 3), 255, np.uint8)]
    heights, widths = np.array([image.shape[:2] for image in images]).T
    table = np.column_stack([np.cumsum(heights * widths) - heights * widths, widths, heights]).astype(
        np.int32
    )
    return attributes, np.concatenate([image.reshape(-1, 3) for image in images]), table[textures.of_face]
