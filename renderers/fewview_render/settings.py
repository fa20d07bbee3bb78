"""Everything that decides an object's pixels, and the cameras that follow from it."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion
from fewview_render.camera import Camera
from fewview_render.layouts import LAYOUTS, Layout, View

SUFFIXES = frozenset({".off", ".obj", ".stl", ".ply", ".glb", ".npy", ".pcd", ".xyz", ".bin"})

BACKENDS = ("raster", "pyrender")
POSES = ("aligned", "random", "random-yaw")
UP_AXES = ("auto", "x", "y", "z", "-x", "-y", "-z")
MIN_SIZE, MAX_SIZE = 8, 4096

DISTANCE = 12.0
"""From each camera to the origin, where the frame spans -1 to 1: about ten half-diagonals of an object."""


@dataclass(frozen=True)
class RenderSettings:
    layout: Layout = LAYOUTS["ring12"]
    """From `layouts.load_layout`."""
    size: int = 224
    """The side of the square images, in pixels."""
    backend: str = "raster"
    pose: str = "aligned"
    """`aligned` keeps the file's pose; the random ones are seeded by the object's name."""
    up: str = "auto"
    """The file's axis that points up. `auto` is y for GLB and ScanObjectNN, which say so, and else z."""
    depth: bool = False
    """Whether a depth map is made beside each image."""
    background_points: bool = False
    """Whether the points that a scan marks as background are drawn too."""
    colour: bool = True
    """Off draws shapes alone, and reads no material or texture file."""

    def __post_init__(self) -> None:
        for key, known in {"backend": BACKENDS, "pose": POSES, "up": UP_AXES}.items():
            value = getattr(self, key)
            if value not in known:
                raise InputError(f"Unknown {key} {value!r}. {suggestion(value, known)}")
        if not MIN_SIZE <= self.size <= MAX_SIZE:
            raise InputError(f"The size must be from {MIN_SIZE} to {MAX_SIZE} pixels, not {self.size}.")

    def cameras(self) -> list[Camera]:
        """The same for every object: it is the object that is moved and scaled to fit them."""
        return list(self._cameras)

    @cached_property
    def _cameras(self) -> list[Camera]:
        return [self._camera(str(number), view) for number, view in enumerate(self.layout.views)]

    def _camera(self, name: str, view: View) -> Camera:
        azimuth, elevation, roll = np.radians([view.azimuth, view.elevation, view.roll])
        # Built from the angles and not from an up vector, so looking straight down is no special case.
        right = np.array([np.cos(azimuth), np.sin(azimuth), 0])
        ahead = np.array([-np.sin(azimuth), np.cos(azimuth), 0])
        forward = np.cos(elevation) * ahead - [0, 0, np.sin(elevation)]
        down = -np.sin(elevation) * ahead - [0, 0, np.cos(elevation)]
        axes = [
            np.cos(roll) * right + np.sin(roll) * down,
            np.cos(roll) * down - np.sin(roll) * right,
            forward,
        ]
        focal, middle = DISTANCE * self.size / 2, (self.size - 1) / 2
        K = np.array([[focal, 0, middle], [0, focal, middle], [0, 0, 1]])
        return Camera(name, self.size, self.size, K, np.round(axes, 12) + 0.0, np.array([0, 0, DISTANCE]))

    def to_json(self) -> dict[str, Any]:
        document = asdict(self)
        document["layout"]["views"] = list(document["layout"]["views"])
        return document

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        layout = Layout(document["layout"]["name"], tuple(View(**v) for v in document["layout"]["views"]))
        return cls(**{**document, "layout": layout})
