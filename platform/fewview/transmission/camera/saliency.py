"""Saliency from colour, intensity and orientation (Itti, Koch and Niebur, 1998). Needs only OpenCV."""

import cv2
import numpy as np

from fewview.transmission.link.images import sized

SIDE = 64
LEVELS = 5
CENTRES_AND_SURROUNDS = ((0, 2), (0, 3), (1, 3), (1, 4))
GABOR_SIDE = 7
FAINTEST = 0.02  # a map with less contrast than this is noise, and counts for nothing
_NEIGHBOURS = np.ones((5, 5), np.uint8)


def _gabor(angle: float) -> np.ndarray:
    """Odd, so that it answers to edges and not to brightness."""
    kernel = cv2.getGaborKernel((GABOR_SIDE, GABOR_SIDE), 1.5, angle, 5, 1, np.pi / 2, cv2.CV_32F)
    return kernel / np.abs(kernel).sum() * 2


_GABORS = [_gabor(turn * np.pi / 4) for turn in range(4)]


def _pyramid(plane: np.ndarray) -> list[np.ndarray]:
    levels = [plane]
    while len(levels) < LEVELS:
        levels.append(cv2.pyrDown(levels[-1]))
    return levels


def _stretched(plane: np.ndarray) -> np.ndarray:
    highest = float(plane.max())
    return plane / highest if highest >= FAINTEST else np.zeros_like(plane)


def _promoted(plane: np.ndarray) -> np.ndarray:
    """Itti's N: a map with one strong peak counts for more than one with many."""
    plane = _stretched(plane)
    peaks = plane[(plane == cv2.dilate(plane, _NEIGHBOURS)) & (plane > 0.1) & (plane < 1)]
    return plane * (1 - float(peaks.mean())) ** 2 if len(peaks) else plane


def _contrast(pyramid: list[np.ndarray]) -> np.ndarray:
    """The differences between fine and coarse levels, summed at the map's size."""
    total = np.zeros((SIDE, SIDE), np.float32)
    for centre, surround in CENTRES_AND_SURROUNDS:
        difference = cv2.absdiff(pyramid[centre], cv2.resize(pyramid[surround], pyramid[centre].shape))
        total += cv2.resize(_promoted(difference), total.shape)
    return total


def conspicuity_maps(view: np.ndarray) -> dict[str, np.ndarray]:
    """For square uint8 RGB, three maps [64, 64] from 0 to 1."""
    red, green, blue = cv2.split(sized(view, SIDE).astype(np.float32) / 255)
    intensity = _pyramid((red + green + blue) / 3)
    opponents = (red - green, blue - np.minimum(red, green))
    edges = ([np.abs(cv2.filter2D(level, -1, gabor)) for level in intensity] for gabor in _GABORS)
    maps = {
        "colour": [_contrast(_pyramid(plane)) for plane in opponents],
        "intensity": [_contrast(intensity)],
        "orientation": [_contrast(pyramid) for pyramid in edges],
    }
    return {name: _stretched(np.sum(parts, axis=0)) for name, parts in maps.items()}


def saliency_map(view: np.ndarray) -> np.ndarray:
    return np.mean(list(conspicuity_maps(view).values()), axis=0)


def saliency_score(view: np.ndarray, tau: float) -> int:
    """The paper's Eq. 3."""
    return int((saliency_map(view) > tau).sum())


def saliency_flops(side: int) -> float:
    """Shrinking the view, the Gabor filters on a pyramid, and for each of 7 planes about 100 a pixel."""
    return 1.5 * side**2 + SIDE**2 * (len(_GABORS) * GABOR_SIDE**2 * 4 // 3 + 7 * 100)
