"""The one camera type, for rendered objects and real rigs alike. See docs/conventions.md."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera in OpenCV's convention: x right, y down, z forward, pixel centres at integers."""

    name: str
    width: int
    height: int
    K: np.ndarray
    """Intrinsics, [3, 3]."""
    rotation: np.ndarray
    """World to camera, [3, 3]."""
    translation: np.ndarray
    """World to camera, [3]."""
    distortion: np.ndarray | None = None
    """OpenCV's lens coefficients (k1, k2, p1, p2, ...); None for a perfect lens."""

    def __post_init__(self) -> None:
        if self.distortion is not None and not np.any(self.distortion):
            object.__setattr__(self, "distortion", None)
        for field, shape in {"K": (3, 3), "rotation": (3, 3), "translation": 3, "distortion": -1}.items():
            if getattr(self, field) is not None:
                array = np.array(getattr(self, field), dtype=np.float64, order="C").reshape(shape)  # type: ignore[call-overload]
                object.__setattr__(self, field, array)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Camera) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash((self.name, self.width, self.height))

    @classmethod
    def looking_at(
        cls, name: str, width: int, height: int, focal: float, position: ArrayLike, target: ArrayLike
    ) -> Self:
        """A level camera (+z is up) with `focal` in pixels. Straight up or down, +x is to its right."""
        forward = np.subtract(target, position, dtype=np.float64)
        forward /= np.sqrt((forward**2).sum())
        level = np.hypot(forward[0], forward[1])
        right = np.array([forward[1], -forward[0], 0]) / level if level > 1e-9 else np.array([1.0, 0, 0])
        rotation = np.stack([right, np.cross(forward, right), forward])
        K = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        return cls(name, width, height, K, rotation, -rotation @ np.asarray(position))

    @property
    def position(self) -> np.ndarray:
        """The camera's centre in the world, [3]."""
        return -self.rotation.T @ self.translation

    def to_camera(self, points: ArrayLike) -> np.ndarray:
        """World points [..., 3] in the camera's frame, where z is depth."""
        return np.asarray(points, dtype=np.float64) @ self.rotation.T + self.translation

    def project(self, points: ArrayLike) -> np.ndarray:
        """Pixels [..., 2] of world points [..., 3], through the lens. Points behind it are not masked."""
        local = self.to_camera(points)
        if self.distortion is None or not local.size:
            return (local / local[..., 2:]) @ self.K[:2].T
        import cv2

        pixels, _ = cv2.projectPoints(local.reshape(-1, 3), np.zeros(3), np.zeros(3), self.K, self.distortion)
        return pixels.reshape(*local.shape[:-1], 2)

    def back_project(self, depth: np.ndarray) -> np.ndarray:
        """World points [N, 3] of the pixels of a rendered depth map [H, W] that show a surface."""
        rows, columns = np.nonzero(depth)
        rays = np.stack([columns, rows, np.ones_like(rows)], axis=1) @ np.linalg.inv(self.K).T
        return (rays * depth[rows, columns, None] - self.translation) @ self.rotation

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "width": self.width,
            "height": self.height,
            "K": self.K.tolist(),
            "rotation": self.rotation.tolist(),
            "translation": self.translation.tolist(),
            "distortion": None if self.distortion is None else self.distortion.tolist(),
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> Self:
        return cls(**document)
