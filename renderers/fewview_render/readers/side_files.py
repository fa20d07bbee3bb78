"""The files that a mesh names: material libraries, textures and buffers."""

import io
import posixpath
import re
from collections.abc import Callable

import numpy as np
from PIL import Image

from fewview_base.errors import InputError

MAX_TEXTURE_SIDE = 1024
"""Larger textures are scaled down to this."""
MAX_TEXTURE_PIXELS = 8192 * 8192
WAY_OUT = "supply it, or render shapes alone with --no-colour"


class SideFiles:
    """Finds files from the folder of the file that names them."""

    def __init__(self, folder: str, read: Callable[[str], bytes] | None) -> None:
        self._folder, self._read = folder, read
        self._images: dict[str, np.ndarray] = {}

    def beside(self, reference: str) -> "SideFiles":
        """For the files that the named file names in turn."""
        files = SideFiles(posixpath.dirname(self._path(reference)), self._read)
        files._images = self._images
        return files

    def read(self, reference: str, what: str = "material or texture", way_out: str = WAY_OUT) -> bytes:
        try:
            if self._read is None:
                raise FileNotFoundError(reference)
            return self._read(self._path(reference))
        except InputError:
            raise
        except (OSError, KeyError, ValueError):
            raise InputError(
                f"its {what} file {reference!r:.100} is missing or unreadable; {way_out}"
            ) from None

    def image(self, reference: str) -> np.ndarray:
        if (path := self._path(reference)) not in self._images:
            self._images[path] = decode_texture(self.read(reference), repr(reference))
        return self._images[path]

    def _path(self, reference: str) -> str:
        path = reference.strip('"').replace("\\", "/")
        if re.match(r"/|[A-Za-z]:/|file:/", path):  # a place on its author's computer
            path = posixpath.basename(path)
        return posixpath.normpath(posixpath.join(self._folder, path))


def decode_texture(content: bytes, name: str) -> np.ndarray:
    """RGBA, uint8 [H, W, 4]."""
    try:
        image: Image.Image = Image.open(io.BytesIO(content))
        if image.width * image.height > MAX_TEXTURE_PIXELS:
            raise Image.DecompressionBombError
        if image.mode.startswith("I"):  # Pillow would clip 16 bits of grey to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        # Band by band, since Pillow otherwise blackens the colour under a clear texel.
        bands = image.convert("RGBA").split()
    except Image.DecompressionBombError:
        raise InputError(
            f"its texture {name:.100} is past the limit of {MAX_TEXTURE_PIXELS:,} pixels"
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise InputError(
            f"its texture cannot be read: {name:.100} is damaged, or no image; {WAY_OUT}"
        ) from None
    for band in bands:
        band.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.dstack([np.asarray(band) for band in bands])
