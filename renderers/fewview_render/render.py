"""A file to its views: all at once, or one camera at a time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewview_base.errors import InputError, WorkError
from fewview_render import opengl
from fewview_render.geometry import Mesh, PointCloud
from fewview_render.placement import Placement, object_pose, place
from fewview_render.raster.clouds import CloudPainter
from fewview_render.raster.duplicates import distinct_faces, without_hidden_faces
from fewview_render.raster.meshes import MeshPainter
from fewview_render.readers import SideFile, read_geometry
from fewview_render.settings import SUFFIXES, RenderSettings
from fewview_render.surfels import estimate_surfels

__all__ = ["SUFFIXES", "Rendered", "Scene", "render_file", "require_backend"]


@dataclass(frozen=True)
class Rendered:
    images: list[np.ndarray]
    """One per camera: uint8, grey [H, W] or RGB [H, W, 3]."""
    depths: list[np.ndarray] | None
    """One per camera, where the settings ask for them: float32 [H, W]."""
    placement: Placement


class Scene:
    """One object, placed before the cameras of `settings`. `name` seeds a random pose."""

    def __init__(self, geometry: Mesh | PointCloud, name: str, settings: RenderSettings) -> None:
        self.settings = settings
        self.cameras = settings.cameras()
        pose = object_pose(name, settings.pose, geometry.up if settings.up == "auto" else settings.up)
        self._painter = (
            self._place_mesh(geometry, pose)
            if isinstance(geometry, Mesh)
            else self._place_cloud(geometry, pose)
        )

    @classmethod
    def load(
        cls, content: bytes, name: str, settings: RenderSettings, side_file: SideFile | None = None
    ) -> Self:
        """The suffix of `name` tells the format. An InputError gives the reason only, without the name."""
        return cls(read_geometry(content, name, settings, side_file), name, settings)

    def image(self, camera: int) -> np.ndarray:
        return self._painter.image(self.cameras[camera])

    def depth(self, camera: int) -> np.ndarray:
        return self._painter.depth(self.cameras[camera])

    def render(self) -> Rendered:
        numbers = range(len(self.cameras))
        depths = [self.depth(number) for number in numbers] if self.settings.depth else None
        return Rendered([self.image(number) for number in numbers], depths, self.placement)

    def _place_mesh(self, mesh: Mesh, pose: np.ndarray) -> MeshPainter | opengl.OpenGLPainter:
        # A vertex that no face uses is not drawn, so it must not shift or shrink the object either.
        used = np.zeros(len(mesh.vertices), bool)
        used[mesh.faces] = True
        vertices = mesh.vertices
        if not used.all():
            vertices = np.where(used[:, None], vertices, vertices[mesh.faces[0, 0]])
        vertices, self.placement = place(vertices, pose, self.cameras)
        if self.settings.colour and mesh.painted:
            placed = replace(mesh, vertices=vertices)
            painter = MeshPainter(without_hidden_faces(placed) if mesh.sided else placed)
        else:
            painter = MeshPainter(Mesh(vertices, distinct_faces(vertices, mesh.faces)))
        if not painter.normals.any():
            raise InputError("none of its faces has any area")
        if self.settings.backend == "pyrender":
            return opengl.OpenGLPainter(painter, self.settings.revision)
        return painter

    def _place_cloud(self, cloud: PointCloud, pose: np.ndarray) -> CloudPainter:
        if self.settings.backend != "raster":
            raise InputError("point clouds are drawn by --backend raster only")
        normals, radii = estimate_surfels(cloud)
        points, self.placement = place(cloud.vertices, pose, self.cameras, padding=radii.max())
        colours = cloud.colours if self.settings.colour else None
        return CloudPainter(
            points, np.einsum("ij,nj->ni", pose, normals), radii * self.placement.scale, colours
        )


def render_file(
    content: bytes, name: str, settings: RenderSettings, side_file: SideFile | None = None
) -> Rendered:
    return Scene.load(content, name, settings, side_file).render()


def require_backend(settings: RenderSettings) -> None:
    """Before any work: an InputError that says what to install if the back end cannot start here."""
    if settings.backend == "pyrender":
        try:
            opengl.context()
        except WorkError as error:
            raise InputError(str(error)) from None
