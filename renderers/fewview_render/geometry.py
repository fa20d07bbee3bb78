"""What readers make and back ends draw: meshes and point clouds, checked once on creation."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from fewview_base.errors import InputError

MAX_FILE_BYTES = 256 << 20
MAX_ELEMENTS = 10_000_000
"""The most vertices, triangles or points in one object."""

OPAQUE, BLEND = 0.0, -1.0
"""Two values of `Transparency.cutoffs`."""


class Wrap(IntEnum):
    """What a texture shows outside 0 to 1."""

    REPEAT = 0
    CLAMP = 1
    MIRROR = 2


@dataclass
class Textures:
    images: list[np.ndarray]
    """Each RGBA, uint8 [H, W, 4]."""
    of_face: np.ndarray
    """The number of each face's image, int32 [F]; -1 for none."""
    uv: np.ndarray
    """Per vertex, float32 [V, 2]; (0, 0) is an image's lower left corner."""
    wraps: list[tuple[Wrap, Wrap]]
    """Of each image, along u and v."""


@dataclass
class Transparency:
    opacity: np.ndarray
    """Per vertex, float32 [V], from 0 to 1. A texture's alpha multiplies it."""
    cutoffs: np.ndarray
    """Per face, float32 [F]: the opacity below which it has a hole, or OPAQUE, or BLEND."""


@dataclass
class Mesh:
    """Triangles of any winding. A surface's colour is the product of the colours that are given."""

    vertices: np.ndarray
    """[V, 3]"""
    faces: np.ndarray
    """[F, 3]"""
    vertex_colours: np.ndarray | None = None
    """RGB, uint8 [V, 3]."""
    face_colours: np.ndarray | None = None
    """RGB, uint8 [F, 3]."""
    textures: Textures | None = None
    up: str = "z"
    """The axis that points up in files of its kind."""
    transparency: Transparency | None = None
    sided: bool = False
    """Whether, of two faces in one place, the one whose corners run anticlockwise for the camera shows."""

    def __post_init__(self) -> None:
        if not len(self.faces):
            raise InputError("the mesh has no faces")
        check_count(len(self.faces), "triangles")
        self.vertices = checked_coordinates(self.vertices, "vertex")
        faces = np.asarray(self.faces)
        check_indices(faces, len(self.vertices))
        self.faces = np.require(faces, np.int32, ["C", "W", "E"])

    @property
    def painted(self) -> bool:
        parts = (self.vertex_colours, self.face_colours, self.textures, self.transparency)
        return any(part is not None for part in parts)

    @property
    def coloured(self) -> bool:
        """Whether its images need three channels."""
        return self.textures is not None or has_hue(self.vertex_colours) or has_hue(self.face_colours)


@dataclass
class PointCloud:
    vertices: np.ndarray
    """[N, 3]"""
    colours: np.ndarray | None = None
    """RGB, uint8 [N, 3]."""
    normals: np.ndarray | None = None
    """[N, 3], of any length and either sign."""
    up: str = "z"

    def __post_init__(self) -> None:
        if not len(self.vertices):
            raise InputError("the cloud has no points")
        self.vertices = checked_coordinates(self.vertices, "point")


def check_count(count: int, what: str) -> None:
    if count > MAX_ELEMENTS:
        raise InputError(f"{count:,} {what}; the limit is {MAX_ELEMENTS:,}")


def check_indices(indices: np.ndarray, vertex_count: int) -> None:
    for index in (indices.min(), indices.max()) if indices.size else ():
        if not 0 <= index < vertex_count:
            raise InputError(f"a face uses vertex {index:.0f}, but there are {vertex_count:,} vertices")


def has_hue(colours: np.ndarray | None) -> bool:
    """Greys alone need only one channel in the images."""
    return colours is not None and bool((colours != colours[:, :1]).any())


def to_colours(values: np.ndarray) -> np.ndarray:
    """RGB [N, 3] as uint8. Only a file's values tell which scale it uses."""
    if not (white := white_of(values)):
        raise InputError("colours must lie from 0 to 1, to 255 or to 65,535")
    return np.rint(values * (255 / white)).astype(np.uint8)


def white_of(values: np.ndarray) -> int | None:
    """The scale of colours, or None for values that can be no colours."""
    least, greatest = values.min(), values.max()
    if not 0 <= least <= greatest <= 65535:
        return None
    if greatest <= 255:
        return 1 if greatest <= 1 else 255
    # Laser scanners write 16 bits. A value just past 255 is more likely a fault.
    return 65535 if greatest > 4095 and not (values % 1).any() else None


def without_overshoot(colours: np.ndarray) -> np.ndarray:
    """Fitted or filtered colours stray a little past 0 and 1, and must not pass for dark ones in bytes."""
    is_share = -0.1 <= colours.min() <= colours.max() < 2
    return colours.clip(0, 1) if is_share else colours


def checked_coordinates(values: np.ndarray, what: str) -> np.ndarray:
    check_count(len(values), "vertices or points")
    with np.errstate(invalid="ignore"):
        values = np.require(values, np.float64, ["C", "W", "E"])
    if values.ndim != 2 or values.shape[1] != 3:
        raise InputError(f"a {what} needs three coordinates")
    # One comparison rejects NaN, infinity and numbers whose squares would overflow.
    usable = np.abs(values) < 1e100
    if not usable.all():
        raise InputError(f"{what} {np.argmin(usable) // 3} has a coordinate that is NaN or infinite")
    return values
