"""Reading PNG and TIFF files of more than 8 bits at their full depth."""

import contextlib
import io
import struct
from typing import Any

import cv2
import numpy as np
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from fewview_base.errors import InputError

MAX_PIXELS = 120_000_000
_PNG, _BIG_TIFF = b"\x89PNG", b"II+\0"
_TIFF = (b"II*\0", b"MM\0*", _BIG_TIFF)
_WHITE_IS_ZERO, _GREY, _RGB = range(3)
_PLAIN = ((_GREY, 1), (_RGB, 3), (_RGB, 4))
_FLOAT = 3


def is_tiff(content: bytes) -> bool:
    return content.startswith(_TIFF)


def deep_size(content: bytes) -> tuple[int, int] | None:
    """The upright height and width of a PNG or TIFF file of more than 8 bits, and None for any other."""
    if content.startswith(_PNG) and content[24:25] == b"\x10":
        width, height = struct.unpack(">II", content[16:24])
        return height, width
    tags = _tiff_tags(content)
    if np.max(tags.get(Tag.BitsPerSample, 1)) <= 8:
        return None
    height, width = tags.get(Tag.ImageLength, 0), tags.get(Tag.ImageWidth, 0)
    return (width, height) if tags.get(Tag.Orientation, 1) > 4 else (height, width)


def deep_pixels(content: bytes, name: str) -> np.ndarray | None:
    """[H, W], RGB or RGBA at the file's own depth, which Pillow keeps for grey alone. None for 8 bits."""
    if not (size := deep_size(content)):
        return None
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(f"{name}: more than the limit of {MAX_PIXELS:,} pixels")
    if is_tiff(content) and (feature := _unread_feature(content)):
        raise InputError(f"{name}: a TIFF of more than 8 bits with {feature} cannot be read")
    pixels = None
    with contextlib.suppress(cv2.error):
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.itemsize == 1:
        raise InputError(f"{name}: a damaged image, or a deep one of a kind that OpenCV cannot read")
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _unread_feature(content: bytes) -> str | None:
    """OpenCV would give wrong pixels for most of these, without an error."""
    tags, second = _tiff_tags(content), _tiff_tags(content, page=1)
    channels, colours = tags.get(Tag.SamplesPerPixel, 1), tags.get(Tag.PhotometricInterpretation, _GREY)
    features = {
        "zero as white": colours == _WHITE_IS_ZERO,
        f"{channels} channels that are neither grey nor RGB": (colours, channels) not in _PLAIN,
        "its colours in separate planes": channels > 1 and tags.get(Tag.PlanarConfiguration, 1) != 1,
        "floats of 16 bits": np.max(tags[Tag.BitsPerSample]) == 16
        and _FLOAT in tags.get(Tag.SampleFormat, ()),
        "a stack of pages": second.get(Tag.ImageWidth) == tags.get(Tag.ImageWidth),  # and no mere thumbnail
    }
    return next((feature for feature, present in features.items() if present), None)


def _tiff_tags(content: bytes, page: int = 0) -> dict[int, Any]:
    """Pillow reads the tags also of a TIFF whose pixels it cannot read, such as three floats."""
    if is_tiff(content):
        with contextlib.suppress(OSError, OverflowError, SyntaxError, struct.error):
            tags = ImageFileDirectory_v2(content[: 16 if content.startswith(_BIG_TIFF) else 8])
            file = io.BytesIO(content)
            for _ in range(page + 1):
                if not tags.next:
                    return {}
                file.seek(tags.next)
                tags.load(file)
            return dict(tags)
    return {}
