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
from fewview_data.sources.deep_images import MAX_PIXELS, deep_pixels, deep_size, is_tiff
from fewview_data.sources.levels import NO_SCALE, Scale
from fewview_render.codec import encode_image

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_ORIENTATION_TAGS = re.compile(rb"eXIf|type exif|adobe\.xmp")


def photo_size(content: bytes, name: str) -> tuple[int, int]:
    """The upright height and width."""
    if is_tiff(content) and (size := deep_size(content)):
        return size
    with _opened(content, name) as image:
        return image.size if _orientation(image) in (5, 6, 7, 8) else (image.height, image.width)


def stored_photo(content: bytes, name: str, size: tuple[int, int], scale: Scale = NO_SCALE) -> bytes:
    """The image at this height and width, padded with white and never stretched."""
    height, width = size
    if (pixels := deep_pixels(content, name)) is not None:
        shallow = Image.fromarray(scale.eight_bits(pixels, name))
        if not is_tiff(content) and _ORIENTATION_TAGS.search(content):  # OpenCV turns only a TIFF upright
            with _opened(content, name) as image:
                shallow.getexif()[ExifTags.Base.Orientation] = _orientation(image)
        return _padded(_plain(shallow), size)
    with _opened(content, name) as image:
        if image.size == (width, height) and image.mode in ("L", "RGB") and not image.has_transparency_data:
            if image.format == "PNG" and not _ORIENTATION_TAGS.search(content):
                image.verify()  # its checksums show that it is whole, far sooner than decoding does
                return content
            if image.format == "JPEG" and _orientation(image) == 1:
                image.load()
                return content
        image.draft(None, (2 * max(size), 2 * max(size)))  # a JPEG decodes faster at a smaller scale
        return _padded(_plain(image), size)


def _padded(image: Image.Image, size: tuple[int, int]) -> bytes:
    height, width = size
    zoom = min(width / image.width, height / image.height)
    fitted = image.resize(
        (max(round(image.width * zoom), 1), max(round(image.height * zoom), 1)), Image.Resampling.BICUBIC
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
    if image.mode.startswith(("I", "F")):  # Pillow would clip the values, and not scale them
        raise OSError("this kind of deep image cannot be read; save it as a plain PNG or TIFF file")
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)
