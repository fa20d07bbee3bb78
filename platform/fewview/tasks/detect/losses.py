"""The loss of a heat map with regressed values, on the ground and in a view alike."""

import torch
from torch import Tensor
from torch.nn import functional

from fewview.tasks.detect.heat_maps import HEAT, VALUES, WEIGHT

BOX_SIZE_WEIGHT = 0.1
MOST_CELL_LOSS = 2.0


def focal_loss(output: Tensor, maps: Tensor) -> Tensor:
    """[B, H, W], of the heat map alone."""
    logits, heat = output[:, 0], maps[:, HEAT]
    probability = logits.sigmoid()
    return torch.where(
        heat == 1,
        -((1 - probability) ** 2) * functional.logsigmoid(logits),
        -((1 - heat) ** 4) * probability**2 * functional.logsigmoid(-logits),
    )


def cell_losses(output: Tensor, maps: Tensor) -> Tensor:
    """[B, H, W]. The cap is there because a miss costs one person, however sure the detector was."""
    return focal_loss(output, maps).clamp(max=MOST_CELL_LOSS)


def peak_loss(output: Tensor, maps: Tensor) -> Tensor:
    """[B], per person, from logits, offsets and any box sizes [B, 3 or 5, H, W] and `peak_targets`."""
    is_peak = maps[:, HEAT] == 1
    errors = (output[:, 1:] - maps[:, VALUES]).abs()
    regression = maps[:, WEIGHT] * (
        errors[:, :2].mean(dim=1) + BOX_SIZE_WEIGHT * errors[:, 2:].sum(dim=1) / 2
    )
    return (focal_loss(output, maps) + regression).sum(dim=(1, 2)) / is_peak.sum(dim=(1, 2)).clamp(min=1)
