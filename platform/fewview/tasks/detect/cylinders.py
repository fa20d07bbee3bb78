"""Depth that no camera measured: the annotated people as upright cylinders on a flat ground."""

import dataclasses
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fewview.selection.depth import DepthSensor
from fewview_data.rigs.labels import positions
from fewview_data.rigs.projection import PERSON_METRES, resized
from fewview_data.rigs.rig import Person, Rig
from fewview_render.camera import Camera

RADIUS_METRES = 0.25
WIDTH_PIXELS = 192


def simulated_depth(rig: Rig, frames: Sequence[list[Person]]) -> DepthSensor:
    cameras = [
        dataclasses.replace(
            resized(camera, round(WIDTH_PIXELS * camera.height / camera.width), WIDTH_PIXELS), distortion=None
        )
        for camera in rig.cameras
    ]

    @lru_cache(maxsize=256)
    def depth(row: int, camera: int) -> np.ndarray:
        return cylinder_depth(cameras[camera], positions(frames[row]))

    low, high = np.transpose([rig.ground.x, rig.ground.y, (-0.05, PERSON_METRES + 0.05)])
    note = "privileged: depth simulated from the labels"
    return DepthSensor(depth, cameras, low, high, spacing=0.15, voxel=0.31, framed=False, note=note)


@np.errstate(divide="ignore", invalid="ignore")  # a ray that misses has no root, and compares as False
def cylinder_depth(camera: Camera, people: np.ndarray) -> np.ndarray:
    """[H, W] depth of the ground and of people at [n, 2]; 0 where a ray meets neither."""
    eye = camera.position
    x, y, z = (camera.back_project(np.ones((camera.height, camera.width))) - eye).T
    flat = x**2 + y**2
    to_ground, to_top = -eye[2] / z, (PERSON_METRES - eye[2]) / z
    nearest = np.where(to_ground > 0, to_ground, np.inf)
    for east, north in people - eye[:2]:
        # A ray is inside the person from when it is both within the circle and between sole and crown.
        closest = (x * east + y * north) / flat
        half = np.sqrt(closest**2 - (east**2 + north**2 - RADIUS_METRES**2) / flat)
        enters = np.maximum(closest - half, np.minimum(to_ground, to_top))
        leaves = np.minimum(closest + half, np.maximum(to_ground, to_top))
        nearest = np.where((enters > 0) & (enters <= leaves) & (enters < nearest), enters, nearest)
    return np.where(np.isfinite(nearest), nearest, 0).reshape(camera.height, camera.width)
