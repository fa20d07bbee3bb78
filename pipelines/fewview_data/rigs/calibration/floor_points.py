"""A camera from floor points, and what is wrong with the points when they give none."""

import cv2
import numpy as np
import scipy

from fewview_base.errors import InputError
from fewview_data.rigs.calibration.fitting import NUDGE, Fit, Optics, fit_camera
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import at_height, in_frame, on_floor, project
from fewview_render.camera import Camera

FEWEST_POINTS = 4
MARGIN = 0.1  # of the image, by which a pixel may lie outside it
THINNEST = 0.02  # the points' distance from a line, over their distance from each other
MOST_SUSPECTS = 10
# Misfits are sums of squares in units of the expected noise, so 36 is an error of six deviations.
MISTYPED, DOUBTFUL, IMPOSSIBLE = 36, 9, 36
UNSURE_HEIGHT = 0.3
UNSURE_METRES = 0.25  # half the distance within which a person counts as found


def solve_camera(
    name: str, optics: Optics, points: np.ndarray, ground: Ground | None
) -> tuple[Camera, list[str]]:
    """The camera for [n, 4] rows of u, v, x, y, and what its user should know of it."""
    _check_layout(optics, points)
    fit = fit_camera(name, optics, points)
    if fit.misfit > MISTYPED and (suspects := _mistyped(optics, points, fit)):
        raise InputError(suspects)
    misfit = fit.misfit / _redundancy(len(points))
    if misfit > IMPOSSIBLE:
        raise InputError(
            "no camera fits its points, and no single one is to blame. Check that each pixel has its own "
            "place, that all lie on the floor, that x and y share one unit, and that the picture is not "
            "stretched; more points help to find the wrong ones"
        )
    if fit.camera.position[2] < 0:
        raise InputError(
            "its points put it below the floor, so the floor plan is mirrored. Seen from above, y must "
            "point to the left of x: negate y, or swap x and y, in every point and in the ground"
        )
    notes = []
    if misfit > DOUBTFUL:
        errors = np.nan_to_num(pixel_errors(fit.camera, points), nan=optics.diagonal)
        notes.append(f"its points fit loosely; point {errors.argmax() + 1} is {errors.max():.1f} px off")
    height = fit.camera.position[2]
    if (
        np.linalg.norm([camera.position[2] - height for camera in fit.nudged])
        > NUDGE * UNSURE_HEIGHT * height
    ):
        notes.append(
            f"its points hardly tell how high it is ({height:.1f} m is a guess), as happens from straight "
            "above. Feet are placed well, but heads may not be: give its K beside the points"
        )
    if ground:
        if (span := np.ptp(points[:, 2:], axis=0).max()) > 10 * max(np.ptp(ground.x), np.ptp(ground.y)):
            raise InputError(
                f"its points lie {span:,.0f} m apart, far beyond the ground. Are they in metres?"
            )
        if (doubt := _uncertainty(fit, ground)) > UNSURE_METRES:
            notes.append(
                f"its points leave positions uncertain by about {doubt:.1f} m. Add some, near and far, where "
                "it sees the ground"
            )
    return fit.camera, notes


def pixel_errors(camera: Camera, points: np.ndarray) -> np.ndarray:
    """How far each point's place is drawn from its pixel."""
    return np.hypot(*(project(camera, at_height(points[:, 2:], 0)) - points[:, :2]).T)


def floor_errors(camera: Camera, points: np.ndarray) -> np.ndarray:
    """How far each point's pixel lands from its place, in metres."""
    return np.hypot(*(on_floor(camera, points[:, :2]) - points[:, 2:]).T)


def _named(points: np.ndarray, number: int) -> str:
    return f"point {number + 1} [{', '.join(f'{value:.10g}' for value in points[number])}]"


def _redundancy(count: int) -> int:
    """The numbers beyond those that a pose and a focal length need; at least 2, for the priors."""
    return max(2 * count - 7, 2)


def _check_layout(optics: Optics, points: np.ndarray) -> None:
    places = np.unique(points[:, 2:], axis=0)
    if len(places) < FEWEST_POINTS:
        raise InputError(
            f"it needs points at {FEWEST_POINTS} or more places on the floor, and has {len(places)}"
        )
    outside = np.abs(points[:, :2] / (optics.width, optics.height) - 0.5).max(axis=1) > 0.5 + MARGIN
    if outside.any():
        raise InputError(
            f"{_named(points, int(outside.argmax()))} lies outside its {optics.width}×{optics.height} "
            "picture. A point is [u, v, x, y], with u and v in that picture's pixels"
        )
    spacing = np.quantile(scipy.spatial.distance.pdist(places), 0.4)  # which one far point does not move
    if _thickness(places) < THINNEST * spacing:
        raise InputError(
            "its points lie on one line, which fixes no camera. Add two or more beside that line"
        )
    if min(_thickness(np.delete(places, left, axis=0)) for left in range(len(places))) < THINNEST * spacing:
        raise InputError(
            "all but one of its points lie on one line, which fixes no camera. Add one beside it"
        )


def _thickness(places: np.ndarray) -> float:
    """The root mean square distance from the nearest line."""
    return float(np.linalg.svd(places - places.mean(axis=0), compute_uv=False)[-1] / np.sqrt(len(places)))


def _mistyped(optics: Optics, points: np.ndarray, whole: Fit) -> str | None:
    """Names the points without which the others agree far better."""
    kept, wrong = list(range(len(points))), list[int]()
    while len(kept) > max(FEWEST_POINTS, 0.7 * len(points)):
        fits = {
            suspect: fit_camera("", optics, points[[number for number in kept if number != suspect]])
            for suspect in _suspects(points, kept)
        }
        worst = min(fits, key=lambda suspect: fits[suspect].misfit)
        rest = fits[worst]
        noise = max(rest.misfit / _redundancy(len(kept) - 1), 1)
        if noise < DOUBTFUL and whole.misfit - rest.misfit > MISTYPED * noise * (1 + len(wrong)) ** 2:
            rivals = [other for other in fits if other != worst and fits[other].misfit < rest.misfit + 4]
            if rivals:
                listed = " or ".join(_named(points, number) for number in [*wrong, worst, *rivals])
                return (
                    f"{listed} disagrees with the others, and may be mistyped. More points would tell which"
                )
            return "; ".join(_correction(rest.camera, points, number) for number in sorted([*wrong, worst]))
        kept.remove(worst)
        wrong.append(worst)
        if len(wrong) == 3 or len(kept) < FEWEST_POINTS + 3:
            break
    return None


def _suspects(points: np.ndarray, kept: list[int]) -> list[int]:
    """Among many points, a robust homography picks the few that are worth a fit each."""
    if len(kept) <= MOST_SUSPECTS:
        return kept
    pixels, places = points[kept, :2], points[kept, 2:] - points[kept, 2:].mean(axis=0)
    to_image = cv2.findHomography(places, pixels, cv2.LMEDS)[0]
    if to_image is None:
        return kept[:MOST_SUSPECTS]
    errors = np.hypot(*(cv2.perspectiveTransform(places[None], to_image)[0] - pixels).T)
    return [kept[place] for place in np.argsort(-errors)[:MOST_SUSPECTS]]


def _correction(camera: Camera, points: np.ndarray, number: int) -> str:
    x, y = on_floor(camera, points[[number], :2])[0]
    place = "above the horizon" if np.isnan(x) else f"at about ({x:.2f}, {y:.2f})"
    return f"{_named(points, number)} seems mistyped: the other points put that pixel {place}"


def _uncertainty(fit: Fit, ground: Ground) -> float:
    """The median deviation of a position, over the ground that the camera sees."""
    places = ground.lattice(20)
    pixels = project(fit.camera, at_height(places, 0))
    if not (seen := in_frame(fit.camera, pixels)).any():
        return 0
    shifts = np.array([on_floor(camera, pixels[seen]) - places[seen] for camera in fit.nudged]) / NUDGE
    return float(np.median(np.sqrt(np.nansum(shifts**2, axis=(0, 2)))))
