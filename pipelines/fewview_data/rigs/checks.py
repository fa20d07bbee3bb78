"""Whether calibration and labels agree: wrong units and swapped axes show here, before any training."""

from collections.abc import Sequence

import numpy as np

from fewview_data.rigs.labels import boxes_in, feet, positions
from fewview_data.rigs.projection import at_height, on_floor, project
from fewview_data.rigs.rig import Person, Rig
from fewview_render.camera import Camera

TOLERANCE = 0.15  # of a box's height; the public data sets stay under 0.06
HIGHEST_CAMERA_METRES = 100
SLIPS = {
    "x and y were swapped": np.array([[0, 1], [1, 0]]),
    "x were negated": np.diag([-1, 1]),
    "y were negated": np.diag([1, -1]),
    "x and y were negated": -np.eye(2),
    **{f"positions were divided by {factor:,}": np.eye(2) / factor for factor in (100, 1000)},
    **{f"tvec were divided by {factor:,}": np.eye(2) * factor for factor in (100, 1000)},
}


def foot_error(camera: Camera, standing: np.ndarray, boxes: np.ndarray) -> float:
    """Median pixels from a projected position to the foot of its box, at most the image's diagonal."""
    errors = np.linalg.norm(project(camera, at_height(standing, 0)) - feet(boxes), axis=1)
    return float(np.median(np.fmin(errors, np.hypot(camera.width, camera.height))))


def foot_errors(rig: Rig, people: Sequence[Person]) -> dict[str, float]:
    """For each camera that has boxes."""
    boxed = [(camera, *boxes_in(people, number)) for number, camera in enumerate(rig.cameras)]
    return {
        camera.name: foot_error(camera, standing, boxes) for camera, standing, boxes in boxed if len(boxes)
    }


def boxes_fit(rig: Rig, people: Sequence[Person]) -> bool:
    """Whether most cameras have boxes that prove the positions."""
    boxed = [(camera, *boxes_in(people, number)) for number, camera in enumerate(rig.cameras)]
    agree = [_box_problem(camera, standing, boxes) is None for camera, standing, boxes in boxed if len(boxes)]
    return 2 * sum(agree) > len(agree)


def boxes_meet(rig: Rig, people: Sequence[Person]) -> bool:
    """Whether the cameras agree on where people stand, whatever positions are given."""
    placed = []
    for person in [person for person in people if len(person.boxes) > 1][:100]:
        spots = [on_floor(rig.cameras[number], feet(np.array([box]))) for number, box in person.boxes.items()]
        if np.isfinite(spot := np.median(np.concatenate(spots), axis=0)).all():
            placed.append(Person(person.name, spot[0], spot[1], person.boxes))
    return boxes_fit(rig, placed)


def find_problems(rig: Rig, people: Sequence[Person]) -> list[str]:
    problems = []
    for number, camera in enumerate(rig.cameras):
        found = [
            _pose_problem(camera),
            _size_problem(camera),
            _box_problem(camera, *boxes_in(people, number)),
        ]
        problems += [f"Camera {camera.name}: {problem}" for problem in found if problem]
    if outside := int((~rig.ground.contains(positions(people))).sum()):
        problems.append(
            f"{outside:,} of {len(people):,} people stand outside the ground, and will count as missed. "
            "Are their positions in metres, and x and y the right way round?"
        )
    return problems


def _pose_problem(camera: Camera) -> str | None:
    height = camera.position[2]
    if 0 < height < HIGHEST_CAMERA_METRES:
        return None
    return f"it stands at z = {height:,.1f} m. Is z up, tvec in metres, and the pose from world to camera?"


def _size_problem(camera: Camera) -> str | None:
    # Another resolution moves the axis both ways; one of Wildtrack's cameras is far off in y alone.
    if np.abs(camera.K[:2, 2] / (camera.width, camera.height) - 0.5).min() < 0.1:
        return None
    return (
        f"K puts the optical axis at ({camera.K[0, 2]:.0f}, {camera.K[1, 2]:.0f}), far from the middle of "
        f"its {camera.width}×{camera.height} images. Was it calibrated at another resolution?"
    )


def _box_problem(camera: Camera, standing: np.ndarray, boxes: np.ndarray) -> str | None:
    if not len(boxes):
        return None
    allowed = TOLERANCE * np.median(boxes[:, 3] - boxes[:, 1])
    if (error := foot_error(camera, standing, boxes)) <= allowed:
        return None
    fixes = [
        slip for slip, matrix in SLIPS.items() if foot_error(camera, standing @ matrix, boxes) <= allowed
    ]
    hint = f"They would fit if {fixes[0]}." if fixes else "Check its calibration, the units and the axes."
    return f"projected feet lie a median {error:,.0f} px from their boxes. {hint}"
