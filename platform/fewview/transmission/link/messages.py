"""The bytes that cross the link, in both directions."""

import math
import struct
from dataclasses import dataclass

import numpy as np

from fewview.config.transmit import TransmitKeys
from fewview_base.errors import InputError
from fewview_data.sources.photos import photo_size
from fewview_render.codec import decode_image, encode_jpeg

HEADER = struct.Struct("<BHHHHH")
"""NetworkName, camera, importance in hundredths, and the content's height, width and channels."""
REQUEST = struct.Struct("<BHH")
"""NetworkName, camera, and the side of the view that is wanted."""
NOTICE, RAW, JPEG, FEATURES, ASK = range(1, 6)
_VALUES: dict[int, np.dtype] = {RAW: np.dtype(np.uint8), FEATURES: np.dtype("<f4")}


@dataclass(frozen=True)
class Message:
    """From a camera. With neither an image nor features, it is the notice of a view that was dropped."""

    camera: int
    importance: float = 0.0
    """A percentile, or 0 where the camera did not compute one."""
    image: np.ndarray | None = None
    """uint8 RGB [H, W, 3]"""
    features: np.ndarray | None = None
    """float32 [H, W, channels]"""

    def pack(self, keys: TransmitKeys) -> bytes:
        if self.features is not None:
            kind, shape, body = FEATURES, self.features.shape, self.features.astype("<f4").tobytes()
        elif self.image is None:
            kind, shape, body = NOTICE, (0, 0, 0), b""
        elif keys.codec == "jpeg":
            kind, shape, body = JPEG, self.image.shape, encode_jpeg(self.image, keys.quality)
        else:
            kind, shape, body = RAW, self.image.shape, self.image.tobytes()
        return HEADER.pack(kind, self.camera, round(100 * self.importance), *shape) + body

    @classmethod
    def unpack(cls, content: bytes, keys: TransmitKeys) -> "Message":
        if len(content) < HEADER.size:
            raise InputError(f"A message of {len(content)} bytes is shorter than its header")
        kind, camera, hundredths, *shape = HEADER.unpack_from(content)
        name, body, importance = f"The message of camera {camera}", content[HEADER.size :], hundredths / 100
        if kind not in (NOTICE, RAW, JPEG, FEATURES) or importance > 100:
            raise InputError("A message has a damaged header, or is not from a fewview camera")
        size = math.prod(shape) * _VALUES.get(kind, _VALUES[RAW]).itemsize
        if kind != JPEG and len(body) != size:
            raise InputError(f"{name} has {len(body):,} bytes of content, not {size:,}")
        if kind == NOTICE:
            return cls(camera, importance)
        if kind == FEATURES:
            features = np.frombuffer(body, _VALUES[kind]).reshape(shape)
            if not np.isfinite(features).all():
                raise InputError(f"{name} holds features that are not numbers")
            return cls(camera, importance, features=features)
        if shape not in [[side, side, 3] for side in (keys.small, keys.medium, keys.whole)]:
            raise InputError(f"{name} holds an image of {shape}, which is no size of this run")
        image = _decoded(body, shape, name) if kind == JPEG else np.frombuffer(body, np.uint8).reshape(shape)
        return cls(camera, importance, image)


def _decoded(body: bytes, shape: list[int], name: str) -> np.ndarray:
    # The size is read first, since a few bytes of JPEG can stand for a huge image.
    if photo_size(body, name) == tuple(shape[:2]) and body.endswith(b"\xff\xd9"):
        image = decode_image(body)
        if image.shape == tuple(shape):
            return image
    raise InputError(f"{name} does not hold the whole JPEG image that its header announces")


@dataclass(frozen=True)
class Request:
    """From the server."""

    camera: int
    side: int

    def pack(self) -> bytes:
        return REQUEST.pack(ASK, self.camera, self.side)

    @classmethod
    def unpack(cls, content: bytes) -> "Request":
        if len(content) != REQUEST.size or content[0] != ASK:
            raise InputError("A request is damaged, or is not from a fewview server")
        return cls(*REQUEST.unpack(content)[1:])
