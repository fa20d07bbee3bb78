"""Everything that decides an object's pixels, and the cameras that follow from it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion
from fewview_render.camera import Camera
from fewview_render.layouts import LAYOUTS, Layout, View

SUFFIXES = frozenset({".off", ".obj", ".stl", ".ply", ".glb", ".gltf", ".npy", ".pcd", ".xyz", ".bin"})
REVISION = 1
_REVISED_SUFFIXES = (".obj", ".ply", ".glb", ".gltf", ".npy", ".xyz", ".txt", ".csv")
_UNSTATED = {"version": 1, "revision": 0}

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
    """The file's axis that points up. `auto` is y for OBJ, glTF and ScanObjectNN, and else z."""
    depth: bool = False
    """Whether a depth map is made beside each image."""
    background_points: bool = False
    """Whether the points that a scan marks as background are drawn too."""
    colour: bool = True
    """Off draws shapes alone, and reads no material or texture file."""
    version: int = 2
    """1 in stores and runs from before 0.3.0, where `auto` is z for OBJ and OFF faces have no front."""
    revision: int = REVISION
    """0 keeps the matte, opaque surfaces that runs from before 0.3.0 were trained on.

    A store keeps its version, but takes a new revision by drawing the samples concerned again.
    """

    def __post_init__(self) -> None:
        for key, known in {"backend": BACKENDS, "pose": POSES, "up": UP_AXES}.items():
            value = getattr(self, key)
            if value not in known:
                raise InputError(f"Unknown {key} {value!r}. {suggestion(value, known)}")
        if not MIN_SIZE <= self.size <= MAX_SIZE:
            raise InputError(f"The size must be from {MIN_SIZE} to {MAX_SIZE} pixels, not {self.size}.")

    def continuing(self, earlier: dict[str, Any], names: Iterable[str]) -> Self:
        """These settings for putting files with these names into a store that has the `earlier` ones."""
        revision = max([earlier.get("revision", 0), *map(self.revision_of, names)])
        return replace(self, version=earlier.get("version", 1), revision=revision)

    def revision_of(self, name: str) -> int:
        """The last revision that may have changed the pictures of such a file."""
        revised = self.backend == "pyrender" or name.lower().endswith(_REVISED_SUFFIXES)
        return self.revision if revised else 0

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
        # The manifest of an older store, and so its fingerprint, must stay as it is.
        return {key: value for key, value in document.items() if _UNSTATED.get(key, ...) != value}

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        layout = Layout(document["layout"]["name"], tuple(View(**v) for v in document["layout"]["views"]))
        return cls(**{**_UNSTATED, **document, "layout": layout})
