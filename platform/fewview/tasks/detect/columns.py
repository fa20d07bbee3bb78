"""Our detector. A person is a column over a ground cell, so each view is read at several heights above it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.config.recipe import Recipe
from fewview.modeling.network import Tensors
from fewview.tasks.detect.ground_network import GroundNetwork, GroundSampler, PeakHead, feature_backbone
from fewview_data.rigs.ground import Ground
from fewview_render.camera import Camera

HEIGHTS = (0.0, 0.45, 0.9, 1.35, 1.75)
VIEW_WIDTH, WIDTH = 32, 64


class Residual(nn.Module):
    def __init__(self, dilation: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(WIDTH, WIDTH, 3, padding=dilation, dilation=dilation)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.convolution(maps.relu())


class Columns(GroundNetwork):
    bearings: Tensor

    def __init__(self, recipe: Recipe, cameras: Sequence[Camera], grid: Ground, pretrained: bool) -> None:
        backbone = feature_backbone(recipe, pretrained, [8, 16], out_indices=[-3, -2])
        super().__init__(recipe, backbone, VIEW_WIDTH, (WIDTH, *grid.shape))
        self.fine, self.coarse = (nn.Conv2d(width, WIDTH, 1) for width in backbone.widths)
        self.merge = nn.Sequential(nn.ReLU(), nn.Conv2d(WIDTH, VIEW_WIDTH, 3, padding=1))
        self.sampler = GroundSampler(cameras, grid, HEIGHTS)
        self.register_buffer("bearings", _bearings(cameras, grid), persistent=False)
        self.mix = nn.Conv2d(len(HEIGHTS) * VIEW_WIDTH, WIDTH, 1)
        self.place = nn.Conv2d(len(HEIGHTS) + self.bearings.shape[1], WIDTH, 1, bias=False)
        self.refine = Residual(1)
        self.ground = nn.Sequential(
            nn.Conv2d(2 * WIDTH, WIDTH, 1), *map(Residual, (1, 2, 4, 1)), nn.ReLU(), PeakHead(WIDTH, values=2)
        )

    def view_features(self, images: Tensor) -> Tensor:
        fine, coarse = self.backbone(images)
        return self.merge(self.fine(fine) + functional.interpolate(self.coarse(coarse), scale_factor=2))

    def onto_ground(self, maps: Tensor, views: Tensors, cameras: Tensor) -> Tensor:
        samples, shown = self.sampler(maps, views, cameras)
        placing = torch.cat([shown, self.bearings[cameras]], dim=1)
        mixed = self.mix(samples.contiguous(memory_format=torch.channels_last)) + self.place(placing)
        return self.refine(mixed).relu() * shown.any(dim=1, keepdim=True)

    def pool(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        """The maximum says that some view saw a person; the mean, whether the others agree."""
        features = features * mask[:, :, None, None, None]
        witnesses = (features.detach().amax(dim=2, keepdim=True) > 0).sum(dim=1).clamp(min=1)
        return torch.cat([features.amax(dim=1), features.sum(dim=1) / witnesses], dim=1)

    def head(self, pooled: Tensor) -> Tensor:
        return self.ground(pooled.contiguous(memory_format=torch.channels_last))


def _bearings(cameras: Sequence[Camera], grid: Ground) -> Tensor:
    """[N, 3, H, W]: each cell's direction and log distance from each camera, which set how a person looks."""
    rays = np.stack([grid.centres() - camera.position[:2] for camera in cameras]).transpose(0, 3, 1, 2)
    distance = np.linalg.norm(rays, axis=1, keepdims=True).clip(min=grid.cell)
    return torch.tensor(np.concatenate([rays / distance, np.log(distance / distance.mean())], axis=1)).float()
