"""A camera from floor points, how well each point fits, and what is wrong when they do not."""

from dataclasses import dataclass

import numpy as np

from fewview_base.errors import InputError
from fewview_data.rigs.calibration.fitting import Optics, fit_camera
from fewview_render.camera import Camera


@dataclass(frozen=True)
class SolvedCamera:
    camera: Camera


def solve_camera(name: str, optics: Optics, points: np.ndarray) -> SolvedCamera:
    camera = fit_camera(name, optics, points).camera
    if camera.position[2] < 0:
        raise InputError("the floor plan is mirrored")
    return SolvedCamera(camera)
