"""Turning a user's image file into the pixels that a store holds."""

import contextlib
import io
import re
import struct
import warnings
from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps

from fewview_base.errors import InputError
from fewview_render.codec import encode_image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
MAX_PIXELS = 120_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_ORIENTATION_TAGS = re.compile(rb"eXIf|type exif|adobe\.xmp")


def photo_size(content: bytes, name: str) -> tuple[int, int]:
    """The upright height and width."""
    with _opened(content, name) as image:
        return image.size if _orientation(image) in (5, 6, 7, 8) else (image.height, image.width)


def stored_photo(content: bytes, name: str, size: tuple[int, int]) -> bytes:
    """The image at this height and width, padded with white and never stretched."""
    height, width = size
    with _opened(content, name) as image:
        if image.size == (width, height) and image.mode in ("L", "RGB") and not image.has_transparency_data:
            if image.format == "PNG" and not _ORIENTATION_TAGS.search(content):
                image.verify()  # its checksums show that it is whole, far sooner than decoding does
                return content
            if image.format == "JPEG" and _orientation(image) == 1:
                image.load()
                return content
        image.draft(None, (2 * max(size), 2 * max(size)))  # a JPEG decodes faster at a smaller scale
        upright = _plain(image)
        scale = min(width / upright.width, height / upright.height)
        fitted = upright.resize(
            (max(round(upright.width * scale), 1), max(round(upright.height * scale), 1)),
            Image.Resampling.BICUBIC,
        )
        padded = Image.new(fitted.mode, (width, height), "white")
        padded.paste(fitted, ((width - fitted.width) // 2, (height - fitted.height) // 2))
        return encode_image(np.asarray(padded))


@contextlib.contextmanager
def _opened(content: bytes, name: str) -> Iterator[Image.Image]:
    too_large = InputError(f"{name}: more than the limit of {MAX_PIXELS:,} pixels")
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(io.BytesIO(content), formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except Image.UnidentifiedImageError:
        raise InputError(f"{name}: not an image ({', '.join(_FORMATS)})") from None
    except (OSError, SyntaxError, struct.error) as error:
        raise InputError(f"{name}: a damaged image: {error}") from None


def _orientation(image: Image.Image) -> int:
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def _plain(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits instead of scaling them
        return Image.fromarray((np.asarray(image).clip(0, 0xFFFF) >> 8).astype(np.uint8))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
