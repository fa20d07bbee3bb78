"""What the three detectors share: view features, carried onto the ground, with a loss for each view."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.config.recipe import Recipe
from fewview.modeling.backbones import Normalise, create_backbone, freeze_leading
from fewview.modeling.network import TaskNetwork, Tensors
from fewview.modeling.own_backbones import OwnMaps
from fewview.tasks.detect.losses import peak_loss
from fewview_base.errors import InputError
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import at_height, in_frame, project
from fewview_render.camera import Camera

HEAT_BIAS = -2.19  # every cell starts at a probability of 0.1
OUTSIDE = 1e3  # a sampling position that no augmentation brings into the image
OBSERVED_SIDE = 32


class GroundSampler(nn.Module):
    """Reads a view's feature map above every ground cell, at each of some heights."""

    positions: Tensor

    def __init__(self, cameras: Sequence[Camera], grid: Ground, heights: Sequence[float]) -> None:
        super().__init__()
        self.shape = grid.shape
        points = np.stack([at_height(grid.centres(), z) for z in heights]).reshape(-1, 3)
        positions = []
        for camera in cameras:
            pixels = project(camera, points)
            spanning = (2 * pixels + 1) / (camera.width, camera.height) - 1
            positions.append(np.where(in_frame(camera, pixels)[:, None], spanning, OUTSIDE))
        self.register_buffer("positions", torch.tensor(np.stack(positions)).float(), persistent=False)

    def forward(self, maps: Tensor, views: Tensors, cameras: Tensor) -> tuple[Tensor, Tensor]:
        """Maps [M, D, h, w] to samples [M, D × heights, H, W], and where they show, [M, heights, H, W]."""
        positions = self.positions[cameras] * views["scale"][:, None] + views["shift"][:, None]
        shown = positions.abs().amax(dim=-1) <= 1
        samples = functional.grid_sample(maps.float(), positions[:, None], align_corners=False)
        shape = (maps.shape[0], -1, *self.shape)  # `len` would fix the batch size of an ONNX export
        return samples.to(maps.dtype).view(shape), shown.view(shape)


class PeakHead(nn.Conv2d):
    """A heat map's logit and further values for each cell, in float32 so that neighbours do not tie."""

    def __init__(self, width: int, values: int) -> None:
        super().__init__(width, 1 + values, 1)
        assert self.bias is not None
        nn.init.zeros_(self.bias)
        nn.init.constant_(self.bias[:1], HEAT_BIAS)

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


class GroundNetwork(TaskNetwork):
    def __init__(self, recipe: Recipe, backbone: nn.Module, view_width: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.backbone, self.normalise = backbone, Normalise(backbone)
        self.view_head, self.view_loss = PeakHead(view_width, values=4), recipe.detect.view_loss
        self.feature_shape = shape
        self.coarsening = math.ceil(max(shape[1:]) / OBSERVED_SIDE)
        self.observation_shape = (shape[0], *(math.ceil(side / self.coarsening) for side in shape[1:]))

    @abstractmethod
    def view_features(self, images: Tensor) -> Tensor:
        """Normalised images to maps of stride 8."""

    @abstractmethod
    def onto_ground(self, maps: Tensor, views: Tensors, cameras: Tensor) -> Tensor: ...

    def encode(self, views: Tensors, cameras: Tensor) -> Tensor:
        return self.onto_ground(self.view_features(self.normalise(views["images"])), views, cameras)

    def encode_with_loss(self, views: Tensors, cameras: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.view_features(self.normalise(views["images"]))
        loss = peak_loss(self.view_head(maps), views["maps"]) * views["boxed"]
        return self.onto_ground(maps, views, cameras), self.view_loss * loss

    def observe(self, features: Tensor) -> Tensor:
        return functional.max_pool2d(features, self.coarsening, ceil_mode=True)


def feature_backbone(recipe: Recipe, pretrained: bool, strides: list[int], **options: Any) -> Any:
    """A backbone that gives a list of maps with these strides. Its `widths` are their channels."""
    if recipe.own("backbone"):
        return OwnMaps(recipe, pretrained, strides)
    unfit = InputError(f"backbone={recipe.backbone} does not give the maps of strides {strides} needed here")
    try:
        backbone: Any = create_backbone(recipe, pretrained, features_only=True, **options)
    except (TypeError, AssertionError):  # timm's ways of saying that a model lacks an option
        raise unfit from None
    if backbone.feature_info.reduction() != strides:
        raise unfit
    if recipe.detect.freeze_stem and recipe.pretrained:
        freeze_leading(backbone, sum(info["reduction"] <= 4 for info in backbone.feature_info.info))
    backbone.widths = backbone.feature_info.channels()
    return backbone
