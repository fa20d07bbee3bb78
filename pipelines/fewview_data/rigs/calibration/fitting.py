"""The most probable camera for a few pixels whose places on the floor are known.

One plane cannot settle all of a camera, so its optics have wide priors, which matter only where the points
say nothing: the focal length of a camera that looks straight down, or the lens where the points are few.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import scipy

from fewview_data.rigs.projection import at_height
from fewview_render.camera import Camera

NOISE = 1 / 500  # of the image's diagonal; it covers the click and the tape measure together
FEWEST_FOR_LENS = 5
# The deviations of the focal length's logarithm, the axis's place in diagonals, and the lens's two terms.
PRIORS = np.array([1.0, 0.015, 0.015, 0.25, 1.0])
USUAL_FOCAL_LENGTH = 0.8  # in diagonals
FIRST_FOCAL_LENGTHS = (-1.2, -0.6, 0, 0.6, 1.2, 1.8)  # in deviations
POSE = 6
MOST_STEPS = 40  # points that agree need about ten
NUDGE = 0.05
DIGITS = 6  # so that another machine's last bits seldom make another rig


@dataclass(frozen=True)
class Optics:
    """What is known of a camera before its points."""

    height: int
    width: int
    pixel_aspect: float = 1.0
    K: np.ndarray | None = None
    distortion: np.ndarray | None = None

    @property
    def diagonal(self) -> float:
        return float(np.hypot(self.height, self.width))


@dataclass(frozen=True)
class Fit:
    camera: Camera
    misfit: float
    """The sum of squared errors, the priors' too, in units of the expected noise."""
    nudged: list[Camera]
    """Cameras `NUDGE` deviations away, along each direction in which the points leave it open."""


def fit_camera(name: str, optics: Optics, points: np.ndarray) -> Fit:
    """`points` are [n, 4] rows of u, v, x, y. The camera ends up below the floor if the plan is mirrored."""
    points = points[np.lexsort(points.T)]
    middle = at_height(points[:, 2:], 0).mean(axis=0)
    pixels, places = np.ascontiguousarray(points[:, :2]), at_height(points[:, 2:], 0) - middle
    free = 0 if optics.K is not None else len(PRIORS) if len(points) >= FEWEST_FOR_LENS else 3

    def residuals(values: np.ndarray) -> np.ndarray:
        local = places @ cv2.Rodrigues(values[:3])[0].T + values[3:POSE]
        local[:, 2] = np.maximum(local[:, 2], 1e-3)  # a point behind the camera must not seem to fit
        seen = cv2.projectPoints(local, np.zeros(3), np.zeros(3), *_intrinsics(optics, values[POSE:]))[0]
        errors = np.nan_to_num(seen[:, 0] - pixels, nan=1e9).clip(-1e9, 1e9) / (NOISE * optics.diagonal)
        return np.concatenate([errors.ravel(), values[POSE:]])

    def camera(values: np.ndarray) -> Camera:
        K, lens = (part.round(DIGITS) for part in _intrinsics(optics, values[POSE:]))
        rotation = cv2.Rodrigues(values[:3])[0]
        return Camera(
            name, optics.width, optics.height, K, rotation, values[3:POSE] - rotation @ middle, lens
        )

    # A long lens that is tilted can pass for a usual one that looks straight down, so both are followed up.
    guesses = sorted(
        _first_guesses(optics, pixels, places, free), key=lambda guess: (residuals(guess) ** 2).sum()
    )
    usual = next(guess for guess in guesses if not guess[POSE:].any())
    starts = [usual] if usual is guesses[0] else [usual, guesses[0]]
    tried = (
        scipy.optimize.least_squares(residuals, start, x_scale="jac", max_nfev=MOST_STEPS) for start in starts
    )
    solution = min(tried, key=lambda found: found.cost)
    _, firmness, directions = np.linalg.svd(solution.jac, full_matrices=False)
    best = solution.x.round(DIGITS)
    steps = NUDGE * directions / np.maximum(firmness, 1e-3)[:, None]
    return Fit(camera(best), 2 * solution.cost, [camera(best + step) for step in steps])


def _intrinsics(optics: Optics, deviations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if optics.K is not None:
        return optics.K, np.zeros(4) if optics.distortion is None else optics.distortion
    values = np.zeros(len(PRIORS))
    values[: len(deviations)] = deviations
    scale, right, down, bend, shape = (values * PRIORS).clip(-10, 10)
    focal, diagonal = USUAL_FOCAL_LENGTH * optics.diagonal * np.exp(scale), optics.diagonal
    K = [
        [focal / optics.pixel_aspect, 0, (optics.width - 1) / 2 + right * diagonal],
        [0, focal, (optics.height - 1) / 2 + down * diagonal],
        [0, 0, 1],
    ]
    bend *= 0.6 + 0.4 * np.tanh(20 * bend)  # pincushion distortion is rare, and slight
    # OpenCV's rational lens. Unlike k1 alone it never folds back in the corners of a wide view, and with a
    # bend of 1/3 it is an equidistant fisheye.
    k1 = bend * (0.2 + 0.6 * np.exp(shape))
    return np.array(K), np.array([k1, 0, 0, 0, 0, k1 + bend, 0, 0])


def _first_guesses(optics: Optics, pixels: np.ndarray, places: np.ndarray, free: int) -> Iterator[np.ndarray]:
    for focal in FIRST_FOCAL_LENGTHS if free else [0]:
        deviations = np.pad([float(focal)], (0, len(PRIORS)))[:free]
        K, lens = _intrinsics(optics, deviations)
        _, turns, shifts, _ = cv2.solvePnPGeneric(places, pixels, K, lens, flags=cv2.SOLVEPNP_IPPE)
        for turn, shift in zip(turns, shifts, strict=True):
            if np.isfinite(turn + shift).all():
                yield np.concatenate([turn.ravel(), shift.ravel(), deviations])
    # IPPE gives nothing for some views from straight above.
    yield np.pad([np.pi, 0, 0, 0, 0, 3 * np.abs(places).max()], (0, free))
