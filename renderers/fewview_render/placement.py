"""Standing an object upright, posing it, and scaling it to fill the cameras' frames."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numba import njit

from fewview_base.errors import InputError
from fewview_render.camera import Camera
from fewview_render.settings import DISTANCE

MAX_RADIUS = 3.0
"""Keeps an object that every camera sees end on from growing into them."""

# Rotations, never mirrors, that take the named axis to +z.
_UPRIGHT = {
    "z": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-z": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "y": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "-y": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "x": [[0, 0, -1], [0, 1, 0], [1, 0, 0]],
    "-x": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
}


@dataclass(frozen=True)
class Placement:
    """A file's point p stands at `scale * (pose @ p - centre)` in the cameras' world."""

    pose: np.ndarray
    centre: np.ndarray
    scale: float

    @property
    def matrix(self) -> np.ndarray:
        """The same as one [4, 4] matrix."""
        return np.vstack([self.scale * np.column_stack([self.pose, -self.centre]), [0, 0, 0, 1]])


def object_pose(name: str, pose: str, up: str) -> np.ndarray:
    """The rotation [3, 3] of the object called `name`."""
    upright = np.array(_UPRIGHT[up], dtype=np.float64)
    if pose == "aligned":
        return upright
    # The hash is the random source itself, since numpy does not promise its streams across versions.
    digest = hashlib.sha256(name.encode(errors="surrogateescape")).digest()
    yaw, spin, tilt = np.frombuffer(digest, "<u4", 3) / 2**32
    if pose == "random-yaw":
        return _about_z(yaw) @ upright
    cosine = 2 * tilt - 1  # uniform in the cosine, so uniform over all rotations
    sine = np.sqrt(1 - cosine**2)
    return (
        _about_z(yaw)
        @ np.array([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]])
        @ _about_z(spin)
        @ upright
    )


def _about_z(turns: float) -> np.ndarray:
    cosine, sine = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])


def place(
    points: np.ndarray, pose: np.ndarray, cameras: list[Camera], padding: float = 0.0
) -> tuple[np.ndarray, Placement]:
    """Move points [N, 3] so that they leave one pixel free in the tightest of a layout's cameras.

    `padding` is the radius that is drawn around each point, in the file's units.
    """
    posed, centre, radius = _centred(points, pose)
    if radius < 1e-100:
        raise InputError("all its points lie in one place")
    slope = (cameras[0].width / 2 - 1) / cameras[0].K[0, 0]
    reach = _reach(posed, np.stack([camera.rotation for camera in cameras]), slope)
    padding *= np.hypot(1, slope)
    scale = 1 / max((reach + padding) / (slope * DISTANCE), (radius + padding) / MAX_RADIUS)
    posed *= scale
    return posed, Placement(pose, centre, scale)


@njit(cache=True)
def _centred(points: np.ndarray, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    posed, centre = np.empty_like(points), np.empty(3)
    for axis in range(3):
        low, high = np.inf, -np.inf
        for i in range(len(points)):
            value = pose[axis, 0] * points[i, 0] + pose[axis, 1] * points[i, 1] + pose[axis, 2] * points[i, 2]
            posed[i, axis], low, high = value, min(low, value), max(high, value)
        centre[axis] = (low + high) / 2
    furthest = 0.0
    for i in range(len(posed)):
        for axis in range(3):
            posed[i, axis] -= centre[axis]
        furthest = max(furthest, posed[i, 0] ** 2 + posed[i, 1] ** 2 + posed[i, 2] ** 2)
    return posed, centre, np.sqrt(furthest)


@njit(cache=True)
def _reach(points: np.ndarray, rotations: np.ndarray, slope: float) -> float:
    """At scale s a point is in frame while s * (max(|x|, |y|) - slope * z) <= slope * DISTANCE."""
    reach = 0.0
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        if (a * a + b * b + c * c) * (1 + slope * slope) <= reach * reach:
            continue
        for view in range(len(rotations)):
            x = rotations[view, 0, 0] * a + rotations[view, 0, 1] * b + rotations[view, 0, 2] * c
            y = rotations[view, 1, 0] * a + rotations[view, 1, 1] * b + rotations[view, 1, 2] * c
            z = rotations[view, 2, 0] * a + rotations[view, 2, 1] * b + rotations[view, 2, 2] * c
            reach = max(reach, max(abs(x), abs(y)) - slope * z)
    return reach
