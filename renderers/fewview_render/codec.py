"""Images and depth maps to bytes and back: the one place for their encodings."""

import cv2
import numpy as np

from fewview_base.errors import InputError

DEPTH_STEPS = 1000
"""A depth map is a 16-bit PNG that counts thousandths of a unit; 0 is no surface."""

_PNG = (cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP)  # on renders, smaller and faster than the default


def encode_image(image: np.ndarray) -> bytes:
    """A lossless PNG of a uint8 image, grey [H, W] or RGB [H, W, 3]."""
    return _encode(".png", image, *_PNG)


def encode_jpeg(image: np.ndarray, quality: int = 95) -> bytes:
    """For photographs, where PNG is several times larger."""
    return _encode(".jpg", image, cv2.IMWRITE_JPEG_QUALITY, quality)


def decode_image(content: bytes) -> np.ndarray:
    """What either encoder was given: uint8, grey [H, W] or RGB [H, W, 3]."""
    image = _decode(content, cv2.IMREAD_ANYCOLOR)
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def coloured(image: np.ndarray) -> np.ndarray:
    """[H, W, 3], also from a grey image."""
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def encode_depth(depth: np.ndarray) -> bytes:
    """Encode depth [H, W] along the camera's z axis, which is 0 where there is no surface."""
    steps = np.rint(depth * DEPTH_STEPS)
    if not 0 <= steps.min() <= steps.max() <= 0xFFFF:
        raise ValueError(f"depth must lie from 0 to {0xFFFF / DEPTH_STEPS}")
    return _encode(".png", steps.astype(np.uint16), *_PNG)


def decode_depth(content: bytes) -> np.ndarray:
    """Depth as float32 [H, W] in the cameras' units, ready for `Camera.back_project`."""
    return _decode(content, cv2.IMREAD_UNCHANGED).astype(np.float32) / DEPTH_STEPS


def _encode(suffix: str, image: np.ndarray, *options: int) -> bytes:
    ordered = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, ordered, options)[1].tobytes()


def _decode(content: bytes, flags: int) -> np.ndarray:
    image = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if content else None
    if image is None:
        raise InputError("not a readable image")
    return image
