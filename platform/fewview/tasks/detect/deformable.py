"""Deformable attention (Zhu et al., 2021) in plain PyTorch, with any subset of the cameras as its levels.

Shapes: B samples, V views, H × W cells, D channels, Q = V × H × W queries.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class DeformableAttention(nn.Module):
    """Each cell of each view reads a few points near the same cell in every view that is present."""

    def __init__(self, camera_count: int, width: int, heads: int, points: int) -> None:
        super().__init__()
        self.heads, self.points = heads, points
        self.value, self.output = nn.Linear(width, width), nn.Linear(width, width)
        # For each camera that is read: a query's x offset, y offset and attention logit per head and point.
        self.weight = nn.Parameter(torch.zeros(camera_count, width, heads * points * 3))
        # Each head starts out looking along a direction of its own, one cell further with each point.
        angles = torch.arange(heads) * 2 * math.pi / heads
        directions = torch.stack([angles.cos(), angles.sin(), torch.zeros(heads)], dim=1)
        start = directions[:, None] * torch.arange(1, points + 1)[:, None]
        self.bias = nn.Parameter(start.flatten().repeat(camera_count, 1))

    def forward(self, queries: Tensor, maps: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        """Queries and maps [B, V, H, W, D], of cameras [B, V], to [B, V, H, W, D]."""
        batch, views, height, width, _ = maps.shape
        plan = torch.einsum("bqd,bvdk->bvqk", queries.flatten(1, 3), self.weight[cameras]).float()
        plan = (plan + self.bias[cameras][:, :, None]).unflatten(-1, (self.heads, self.points, 3))
        plan = plan.permute(0, 3, 2, 1, 4, 5)  # [B, heads, Q, V, points, 3]
        logits = plan[..., 2].masked_fill(~mask[:, None, None, :, None], torch.finfo(plan.dtype).min)
        attention = logits.flatten(-2).softmax(dim=-1).view_as(logits).flatten(0, 1)

        cells = _cells(height, width, maps.device).flatten(0, 1).repeat(views, 1)
        reached = cells[:, None, None] + plan[..., :2]
        positions = ((2 * reached + 1) / reached.new_tensor([width, height]) - 1).flatten(0, 1)
        values = self.value(maps).permute(1, 0, 4, 2, 3).float()
        values = values.reshape(views, batch * self.heads, -1, height, width)
        read = sum(
            (
                functional.grid_sample(values[view], positions[:, :, view], align_corners=False)
                * attention[:, None, :, view]
            ).sum(dim=-1)
            for view in range(views)
        )
        assert isinstance(read, Tensor)
        return self.output(read.reshape(batch, -1, views, height, width).permute(0, 2, 3, 4, 1))


class DeformableLayer(nn.Module):
    def __init__(self, camera_count: int, width: int, heads: int, points: int, hidden: int) -> None:
        super().__init__()
        self.attention = DeformableAttention(camera_count, width, heads, points)
        self.feed_forward = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width))
        self.after_attention, self.after_feed_forward = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, maps: Tensor, places: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        maps = self.after_attention(maps + self.attention(maps + places, maps, cameras, mask))
        return self.after_feed_forward(maps + self.feed_forward(maps))


class DeformableEncoder(nn.Module):
    def __init__(
        self, camera_count: int, width: int, layers: int, heads: int, points: int, hidden: int
    ) -> None:
        super().__init__()
        self.camera_embedding = nn.Embedding(camera_count, width)
        self.layers = nn.ModuleList(
            DeformableLayer(camera_count, width, heads, points, hidden) for _ in range(layers)
        )

    def forward(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        """[B, V, D, H, W] to the same shape. A view that is masked False changes no other."""
        maps = features.permute(0, 1, 3, 4, 2)
        cameras = cameras.masked_fill(~mask, 0)
        places = _sine_positions(maps) + self.camera_embedding(cameras)[:, :, None, None]
        for layer in self.layers:
            maps = layer(maps, places, cameras, mask)
        return maps.permute(0, 1, 4, 2, 3)


def _cells(height: int, width: int, device: torch.device) -> Tensor:
    """[H, W, 2] as (column, row)."""
    steps = [torch.arange(side, dtype=torch.float32, device=device) for side in (width, height)]
    return torch.stack(torch.meshgrid(steps, indexing="xy"), dim=-1)


def _sine_positions(maps: Tensor) -> Tensor:
    """[H, W, D] for maps [..., H, W, D]."""
    height, width, channels = maps.shape[-3:]
    frequencies = 10_000 ** -(torch.arange(channels // 4, device=maps.device) / (channels // 4))
    angles = _cells(height, width, maps.device)[..., None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], dim=-1).flatten(2)
