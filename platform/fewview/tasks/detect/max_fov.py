"""The baseline that needs only the calibration: take the camera that adds the most ground."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fewview.selection.rollout import State, best_remaining
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import coverage
from fewview_render.camera import Camera


class MaxFov:
    def __init__(self, cameras: Sequence[Camera], grid: Ground) -> None:
        self.covers = torch.from_numpy(np.stack([coverage(camera, grid).ravel() for camera in cameras]))

    def __call__(self, state: State) -> Tensor:
        covers = self.covers.to(state.cameras.device)
        covered = (covers[state.cameras] & state.mask[..., None]).any(dim=1)
        return best_remaining((covers & ~covered[:, None]).sum(dim=2), state.remaining)
