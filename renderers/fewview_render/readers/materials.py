"""The colours and textures of a part that trimesh loaded, and the files beside a mesh that hold them."""

import io
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from fewview_base.errors import InputError

MAX_TEXTURE_SIDE = 1024
"""Larger textures are scaled down to this."""
MAX_TEXTURE_PIXELS = 8192 * 8192


class SideFiles:
    """trimesh's resolver. trimesh goes on in grey when a file fails, so the faults are kept here."""

    def __init__(self, folder: str, read: Callable[[str], bytes] | None) -> None:
        self._folder, self._read = folder, read
        self.faults: list[str] = []

    def get(self, reference: str) -> bytes:
        path = posixpath.normpath(posixpath.join(self._folder, reference.strip('"').replace("\\", "/")))
        try:
            if self._read is None:
                raise FileNotFoundError(path)
            content = self._read(path)
            if path.lower().endswith(".mtl"):
                self._folder = posixpath.dirname(path)  # its textures are named from where it lies
            elif not path.lower().endswith(".bin"):
                Image.open(io.BytesIO(content))
        except (OSError, KeyError, ValueError, Image.DecompressionBombError):
            self.faults.append(f"its material or texture file {reference!r:.100} is missing or unreadable")
            return b""
        return content

    __getitem__ = get


@dataclass
class Surface:
    """Each field has a row per vertex or face, or one value for all of them."""

    vertex_colours: np.ndarray | int = 255
    face_colours: np.ndarray | int = 255
    uv: np.ndarray | int = 0
    image: int = -1


def surface_of(part: Any, gltf: bool, images: dict[int, tuple[int, np.ndarray]]) -> Surface:
    """`images` gathers the number and pixels of each texture, so that parts can share one."""
    visual, surface = part.visual, Surface()
    if visual.kind == "vertex":
        surface.vertex_colours = _shown(visual.vertex_colors, gltf)
    elif visual.kind == "face":
        surface.face_colours = _shown(visual.face_colors, gltf)
    elif material := getattr(visual, "material", None):
        if "color" in visual.vertex_attributes:
            surface.vertex_colours = _shown(visual.vertex_attributes["color"], gltf)
        image = material.baseColorTexture if gltf and hasattr(material, "baseColorTexture") else None
        image = image or getattr(material, "image", None)
        # trimesh gives a part without a material a grey image of its own making, which has no format.
        if image is not None and image.format and visual.uv is not None:
            if id(image) not in images:
                images[id(image)] = len(images), _pixels(image)
            surface.uv, surface.image = np.nan_to_num(visual.uv).clip(-1e6, 1e6), images[id(image)][0]
        elif "kd" in getattr(material, "kwargs", {}):
            surface.face_colours = _shown(material.diffuse, gltf)
        if getattr(material, "baseColorFactor", None) is not None:
            surface.face_colours = _shown(material.baseColorFactor, gltf)
    return surface


def _shown(colours: np.ndarray, linear: bool) -> np.ndarray:
    """RGB(A) of any numeric type, as an image holds it. glTF's colours are linear in light."""
    top = np.iinfo(colours.dtype).max if colours.dtype.kind == "u" else 1
    share = np.nan_to_num(np.asarray(colours)[..., :3] / top).clip(0, 1)
    return np.rint(255 * (share ** (1 / 2.2) if linear else share)).astype(np.uint8)


def _pixels(image: Image.Image) -> np.ndarray:
    if image.width * image.height > MAX_TEXTURE_PIXELS:
        raise InputError(
            f"a texture has {image.width} x {image.height} pixels; the limit is {MAX_TEXTURE_PIXELS:,}"
        )
    small = image.convert("RGB")
    image.close()  # or every texture of the file would stay in memory at its full size
    small.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.asarray(small)
