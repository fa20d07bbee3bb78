"""Where the ground falls in each camera, and what each camera covers."""

import dataclasses

import cv2
import numpy as np

from fewview_data.rigs.ground import Ground
from fewview_render.camera import Camera

PERSON_METRES = 1.75
WIDEST_RAY = 10.0  # tangent of the angle from the axis, about 84°


def resized(camera: Camera, height: int, width: int) -> Camera:
    """The camera whose images are those of `camera`, stretched to this size."""
    K = resize_matrix((camera.height, camera.width), (height, width)) @ camera.K
    return dataclasses.replace(camera, width=width, height=height, K=K)


def resize_matrix(old: tuple[int, int], new: tuple[int, int]) -> np.ndarray:
    """Maps pixels between two (height, width) sizes. The edges stay, half a pixel from the centres."""
    y, x = np.divide(new, old)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def stretch(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The image at (height, width). Bilinear is several times faster, and skips no pixel above half size."""
    shrinks_much = image.shape[0] >= 2 * size[0] or image.shape[1] >= 2 * size[1]
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA if shrinks_much else cv2.INTER_LINEAR)


def at_height(positions: np.ndarray, z: float) -> np.ndarray:
    """World points [..., 3] above ground positions [..., 2]."""
    return np.concatenate([positions, np.full_like(positions[..., :1], z)], axis=-1)


def project(camera: Camera, points: np.ndarray) -> np.ndarray:
    """Pixels [..., 2] of world points [..., 3]; NaN behind the camera and where its lens model folds back."""
    local = camera.to_camera(points)
    valid = np.hypot(local[..., 0], local[..., 1]) < _fold_radius(camera) * local[..., 2]
    pixels = np.full((*valid.shape, 2), np.nan)
    pixels[valid] = camera.project(points[valid])
    return pixels


def on_floor(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    """The ground positions [n, 2] that pixels [n, 2] show; NaN above the horizon."""
    if not len(pixels):
        return np.empty((0, 2))
    until = (cv2.TERM_CRITERIA_COUNT, 50, 0)  # OpenCV's five steps are too few for a wide lens
    flat = cv2.undistortImagePoints(pixels[:, None].astype(float), camera.K, camera.distortion, None, until)
    rays = at_height(flat.reshape(-1, 2), 1) @ np.linalg.inv(camera.K).T @ camera.rotation
    with np.errstate(divide="ignore", invalid="ignore"):
        reach = -camera.position[2] / rays[:, 2:]
        return np.where(reach > 0, camera.position[:2] + reach * rays[:, :2], np.nan)


def in_frame(camera: Camera, pixels: np.ndarray) -> np.ndarray:
    within = (pixels >= -0.5) & (pixels <= (camera.width - 0.5, camera.height - 0.5))
    return within[..., 0] & within[..., 1]


def coverage(camera: Camera, ground: Ground) -> np.ndarray:
    """[rows, columns] whether the camera sees the middle of each cell, were nobody in the way."""
    return in_frame(camera, project(camera, at_height(ground.centres(), 0)))


def has_negative_depths(camera: Camera, ground: Ground) -> bool:
    """Whether it looks away from the floor, and more of the ground falls into its picture from behind."""
    middle_and_bottom = np.array([[0.5, 0.5], [0.5, 0.9]]) * (camera.width, camera.height)
    if np.isfinite(on_floor(dataclasses.replace(camera, distortion=None), middle_and_bottom)).any():
        return False
    turned = dataclasses.replace(camera, rotation=-camera.rotation, translation=-camera.translation)
    coarse = dataclasses.replace(ground, cell=ground.cell * max(max(ground.shape) / 100, 1))
    return bool(coverage(turned, coarse).sum() > coverage(camera, coarse).sum())


def _fold_radius(camera: Camera) -> float:
    """Past this distance from the axis the lens polynomial turns round, and far points land in the image."""
    if camera.distortion is None:
        return WIDEST_RAY
    k1, k2, _, _, k3, k4, k5, k6 = np.pad(camera.distortion, (0, 8))[:8]
    radii = np.linspace(0, WIDEST_RAY, 5001)
    bent = radii * np.polyval([k3, k2, k1, 1], radii**2) / np.polyval([k6, k5, k4, 1], radii**2)
    turns = np.flatnonzero(np.diff(bent) <= 0)
    return float(radii[turns[0]]) if len(turns) else WIDEST_RAY
