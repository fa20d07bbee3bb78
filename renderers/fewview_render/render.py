"""A file to its views: all at once, or one camera at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewview_render.geometry import Mesh
from fewview_render.placement import Placement, object_pose, place
from fewview_render.raster.meshes import MeshPainter
from fewview_render.readers import read_geometry
from fewview_render.settings import SUFFIXES, RenderSettings

__all__ = ["SUFFIXES", "Rendered", "Scene", "render_file"]


@dataclass(frozen=True)
class Rendered:
    images: list[np.ndarray]
    """One per camera: uint8, grey [H, W] or RGB [H, W, 3]."""
    depths: list[np.ndarray] | None
    """One per camera, where the settings ask for them."""
    placement: Placement


class Scene:
    """One object, placed before the cameras of `settings`. `name` seeds a random pose."""

    def __init__(self, geometry: Mesh, name: str, settings: RenderSettings) -> None:
        self.settings = settings
        self.cameras = settings.cameras()
        pose = object_pose(name, settings.pose, "z" if settings.up == "auto" else settings.up)
        vertices, self.placement = place(geometry.vertices, pose, self.cameras)
        self._painter = MeshPainter(replace(geometry, vertices=vertices))

    @classmethod
    def load(
        cls,
        content: bytes,
        name: str,
        settings: RenderSettings,
        side_file: Callable[[str], bytes] | None = None,
    ) -> "Scene":
        return cls(read_geometry(content, name), name, settings)

    def image(self, camera: int) -> np.ndarray:
        return self._painter.image(self.cameras[camera])

    def depth(self, camera: int) -> np.ndarray:
        return self._painter.depth(self.cameras[camera])

    def render(self) -> Rendered:
        numbers = range(len(self.cameras))
        depths = [self.depth(number) for number in numbers] if self.settings.depth else None
        return Rendered([self.image(number) for number in numbers], depths, self.placement)


def render_file(
    content: bytes, name: str, settings: RenderSettings, side_file: Callable[[str], bytes] | None = None
) -> Rendered:
    return Scene.load(content, name, settings, side_file).render()
