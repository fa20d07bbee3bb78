"""The grid of samples that one view is drawn into."""

import numpy as np

from fewview_render.camera import Camera
from fewview_render.raster.shading import resolve

WHITE = (255, 255, 255)


class Canvas:
    """Images take 2 x 2 samples a pixel. Depth, which must not be averaged, takes one at the centre."""

    def __init__(self, camera: Camera, density: int, background: tuple[int, int, int] = WHITE) -> None:
        if camera.distortion is not None:
            raise ValueError(f"camera {camera.name} has lens distortion; only pinhole cameras are drawn")
        self.density = density
        red, green, blue = background
        self.samples = np.full(
            (camera.height * density, camera.width * density), red | green << 8 | blue << 16
        )
        extrinsics = np.concatenate([camera.rotation, camera.translation[:, None]], axis=1)
        K = camera.K.copy()
        K[:2] *= density
        K[:2, 2] += (density - 1) / 2
        self.matrix = (K[:, :, None] * extrinsics).sum(axis=1)
        """World points to (column, row, 1) * depth, in samples."""

    def image(self, coloured: bool) -> np.ndarray:
        if not coloured:
            return resolve(self.samples, 0)
        return np.stack([resolve(self.samples, shift) for shift in (0, 8, 16)], axis=-1)

    def depth(self) -> np.ndarray:
        nearness = (self.samples >> 32).astype(np.int32).view(np.float32)
        return np.divide(1, nearness, out=np.zeros_like(nearness), where=nearness > 0)
