"""A selector for detection that predicts what each ground cell would lose with each camera added.

One small network serves all candidates. It is told only how they see the cell and who stands in the way, so
none of its weights belongs to a camera.

Shapes: B frames, V views seen, N cameras, h × w cells.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.modeling.network import TaskNetwork
from fewview.modeling.selectors import NetworkSelector
from fewview.modeling.sight_lines import SightLines

WIDTH, HEAT_WIDTH, SEEN_WIDTH = 24, 16, 8
HEAT_BIAS, LOSS_BIAS = -4.0, -6.0  # Most cells are empty, and lose next to nothing.
TYPICAL_METRES = 10.0
NEARBY_CELLS = 11


class HeatReader(nn.Module):
    """A coarse heat map of the views so far. The detector's own head would take a fifth of a prediction."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.view = nn.Conv2d(channels, HEAT_WIDTH, 1)
        self.ground = nn.Sequential(
            nn.Conv2d(2 * HEAT_WIDTH, HEAT_WIDTH, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(HEAT_WIDTH, 1, 3, padding=1),
        )

    def forward(self, maps: Tensor, shown: Tensor) -> Tensor:
        """Logits [B, 1, h, w], from maps [B, V, D, h, w] and where each counts, [B, V, 1, h, w]."""
        views = self.view(maps.flatten(0, 1)).unflatten(0, maps.shape[:2]).relu() * shown
        mean = views.sum(dim=1) / shown.sum(dim=1).clamp(min=1)
        return self.ground(torch.cat([views.amax(dim=1), mean], dim=1)) + HEAT_BIAS


class CellSelector(NetworkSelector):
    """A camera's value is the fall in the predicted loss, summed over the ground."""

    lr_factor = 10
    """Its learning rate as a multiple of `selector_lr`, which suits selectors with far more weights."""
    shown: Tensor

    def __init__(self, channels: int, stride: int, lines: SightLines, shown: Tensor) -> None:
        """A cell is `stride` of the features' wide. `shown` [N, L, h, w] marks the heights in view."""
        super().__init__()
        self.stride, self.lines, self.heat = stride, lines, HeatReader(channels)
        self.register_buffer("shown", shown.float(), persistent=False)
        sight = shown.shape[1] + 3
        self.seen = nn.Conv2d(sight, SEEN_WIDTH, 1)
        self.state = nn.Sequential(
            nn.Conv2d(4 + 2 * SEEN_WIDTH, WIDTH, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(WIDTH, 1 + WIDTH, 3, padding=1),
        )
        self.candidate = nn.Conv2d(sight + 2, WIDTH, 1)
        self.change = nn.Sequential(nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 1), nn.ReLU(), nn.Conv2d(WIDTH, 1, 1))

    def coarse(self, maps: Tensor) -> Tensor:
        """The detector's maps [M, D, H, W] in the selector's cells."""
        return functional.max_pool2d(maps, self.stride, ceil_mode=True)

    def forward(self, network: TaskNetwork, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        losses = self.maps(features, cameras, mask)[1].exp().sum(dim=(2, 3))
        return losses.gather(1, cameras[:, :1]) - losses

    def maps(self, features: Tensor, cameras: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The heat's logits [B, h, w], and the log of each cell's loss with each camera, [B, N, h, w].

        A camera that has been seen adds nothing, so its map is the loss as it stands.
        """
        numbers = torch.arange(self.shown.shape[0], device=cameras.device)
        taken = ((cameras[..., None] == numbers) & mask[..., None]).any(dim=1)[..., None, None, None]
        covers = self.shown.amax(dim=1, keepdim=True)
        views = self.coarse(features.flatten(0, 1).contiguous(memory_format=torch.channels_last)).float()
        logits = self.heat(views.unflatten(0, cameras.shape), covers[cameras] * mask[..., None, None, None])
        heat = logits.sigmoid()
        sight = self._sight(heat.detach()) * covers

        # Each seen view counts by how well it shows the cell, which the first of its channels learns.
        seen = _each(self.seen, sight).sigmoid() * (covers * taken)
        rays = (seen[:, :, :1] * self.lines.directions).sum(dim=1)
        aligned = rays[:, 2:].square().sum(dim=1, keepdim=True)
        people = [heat, logits / 4, _nearby(heat.detach())]
        state = torch.cat([*people, seen.amax(dim=1), seen.sum(dim=1), aligned], dim=1)
        # The cosines of the angle between the candidate's ray and the seen ones, and of twice that angle.
        angles = (rays[:, None] * self.lines.directions).unflatten(2, (2, 2)).sum(dim=3)
        standing, context = self.state(state).split([1, WIDTH], dim=1)
        hidden = context[:, None] + _each(self.candidate, torch.cat([sight, 2 * angles], dim=2))
        change = _each(self.change, hidden) * (covers * ~taken)
        return logits[:, 0], LOSS_BIAS + standing + change[:, :, 0]

    def _sight(self, heat: Tensor) -> Tensor:
        """[B, N, L + 3, h, w]: the heights in view, the distance, and the heat before and behind the cell."""
        crowd = (20 * self.lines(heat[:, 0].square())).log1p()
        fixed = torch.cat([self.shown, 2 * (self.lines.distances / TYPICAL_METRES).log()], dim=1)
        return torch.cat([fixed.expand(heat.shape[0], -1, -1, -1, -1), crowd], dim=2)


def _nearby(heat: Tensor) -> Tensor:
    """The heat within a few metres. People keep together, so those not yet seen are likely to be near it."""
    spread = heat.square()
    for size in ((NEARBY_CELLS, 1), (1, NEARBY_CELLS)) * 2:
        spread = functional.avg_pool2d(spread, size, stride=1, padding=(size[0] // 2, size[1] // 2))
    return (500 * spread).log1p()


def _each(layers: nn.Module, maps: Tensor) -> Tensor:
    """The same layers on every camera's maps [B, N, C, h, w]."""
    flat = maps.flatten(0, 1).contiguous(memory_format=torch.channels_last)
    return layers(flat).unflatten(0, maps.shape[:2])
