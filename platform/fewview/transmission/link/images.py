"""Changing an image's size, the same way on cameras, on the server and in training."""

import cv2
import numpy as np

from fewview_base.errors import InputError
from fewview_render.codec import coloured


def sized(image: np.ndarray, side: int) -> np.ndarray:
    """A square image, shrunk by averaging or enlarged by bicubic interpolation."""
    if len(image) == side:
        return image
    return cv2.resize(
        image, (side, side), interpolation=cv2.INTER_AREA if len(image) > side else cv2.INTER_CUBIC
    )


def whole_view(frame: np.ndarray, side: int) -> np.ndarray:
    """A camera's frame as RGB [side, side, 3]. One that is not square is padded with its border."""
    if frame.dtype != np.uint8 or frame.ndim < 2 or frame.shape[2:] not in ((), (3,)):
        raise InputError(f"A frame must be uint8 [H, W] or [H, W, 3], not {frame.dtype} {list(frame.shape)}")
    height, width = frame.shape[:2]
    if min(height, width) < side:
        raise InputError(f"A frame of {height}×{width} is smaller than a whole view of {side}×{side}")
    if height != width:
        down, across = max(width - height, 0), max(height - width, 0)
        borders = (down // 2, down - down // 2, across // 2, across - across // 2)
        frame = cv2.copyMakeBorder(frame, *borders, cv2.BORDER_REPLICATE)
    return coloured(sized(frame, side))


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    """In dB. An exact copy counts as one with a single value off by one, so that means stay finite."""
    return float(10 * np.log10(255**2 * truth.size / max(cv2.norm(image, truth, cv2.NORM_L2SQR), 1)))
