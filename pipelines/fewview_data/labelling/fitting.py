"""The typical person of some footage, fitted to the boxes and to the agreement between cameras."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.optimize import least_squares

from fewview_base.spacing import evenly_spaced
from fewview_data.labelling.body import Body, errors, expected_boxes
from fewview_data.labelling.fusion import Boxes, Fusion
from fewview_data.rigs.labels import feet
from fewview_data.rigs.projection import PERSON_METRES, on_floor
from fewview_data.rigs.rig import Rig
from fewview_render.camera import Camera

FITTED_FRAMES, FITTED_PEOPLE = 100, 300
LEAST_EXAMPLES = 8
HEIGHTS = np.linspace(0.5, 3.5, 16)
PRIOR_METRES = 0.2
LEAST_DEVIATION = 0.03  # half a cell is as much
SPREAD = 1.5 * 1.4826
"""From a median error to a deviation; widened, as the positions were fitted to those same boxes."""


def fit_body(rig: Rig, frames: Sequence[Boxes]) -> Body:
    frames = [frames[number] for number in evenly_spaced(FITTED_FRAMES, len(frames))]
    heights = [
        _height_alone(rig, camera, [found for frame in frames if (found := frame[number]) is not None])
        for number, camera in enumerate(rig.cameras)
    ]
    typical = np.median([height for height in heights if height] or PERSON_METRES)
    return _refined(rig, Body(tuple(float(height or typical) for height in heights)), frames)


def _height_alone(rig: Rig, camera: Camera, found: list[np.ndarray]) -> float | None:
    """The median height of those who would make this camera's uncut boxes. None if there are too few."""
    boxes = np.concatenate([np.empty((0, 5)), *found])
    boxes = boxes[(boxes[:, 1] > 1) & (boxes[:, 3] < camera.height - 2)]
    away = on_floor(camera, feet(boxes)) - camera.position[:2]
    positions = camera.position[:2] + away * (1 + Body.reach / np.linalg.norm(away, axis=1, keepdims=True))
    inside = rig.ground.contains(positions)
    if inside.sum() < LEAST_EXAMPLES:
        return None
    tops = [expected_boxes(camera, positions[inside], height, Body.reach)[:, 1] for height in HEIGHTS]
    too_tall = np.median(boxes[inside, 1] - tops, axis=1)
    return float(np.interp(0, too_tall, HEIGHTS)) if too_tall[0] < 0 < too_tall[-1] else None


def _refined(rig: Rig, body: Body, frames: Sequence[Boxes]) -> Body:
    """Adjust the body and the positions together, for the people on whom several cameras agree."""
    fusion = Fusion(rig, body)
    shuffled = (frames[number] for number in np.random.default_rng(0).permutation(len(frames)))
    agreed = ((each, frame) for frame in shuffled for each in fusion(frame) if len(each.boxes) > 1)
    if len(people := list(itertools.islice(agreed, FITTED_PEOPLE))) < LEAST_EXAMPLES:
        return body
    rows = [(person, *box) for person, (each, frame) in enumerate(people) for box in each.own(frame).items()]
    who, cameras, boxes = map(np.array, zip(*rows, strict=True))
    start = np.array([*body.heights, body.reach])
    values = np.concatenate([start, *(each.position for each, _ in people)])

    def expected_at(values: np.ndarray) -> np.ndarray:
        *heights, reach = values[: len(start)]
        positions, expected = values[len(start) :].reshape(-1, 2)[who], np.empty((len(who), 6))
        for number, camera in enumerate(rig.cameras):
            own = cameras == number
            expected[own] = expected_boxes(camera, positions[own], heights[number], reach)
        return expected

    sizes = expected_at(values)[:, 4]  # these stay fixed, or a giant would make every error look small

    def box_errors(values: np.ndarray) -> np.ndarray:
        return np.column_stack(errors(np.vstack([expected_at(values)[:, :4].T, sizes]), boxes.T))

    def residuals(values: np.ndarray) -> np.ndarray:
        prior = (values[: len(start)] - start) / PRIOR_METRES
        return np.concatenate([prior, box_errors(values).ravel() / LEAST_DEVIATION])

    # Each error depends on the body and on one person's position.
    own_position = sparse.kron(sparse.eye(len(people), format="csr")[who], np.ones((3, 2)))
    pattern = sparse.bmat(
        [[sparse.eye(len(start)), None], [np.ones((3 * len(who), len(start))), own_position]]
    )
    values = least_squares(residuals, values, jac_sparsity=pattern, loss="soft_l1", max_nfev=15).x
    middle, top, bottom = np.maximum(SPREAD * np.median(np.abs(box_errors(values)), axis=0), LEAST_DEVIATION)
    *heights, reach = values[: len(start)].tolist()
    return Body(tuple(heights), reach, (float(middle), float(top), float(bottom)))
