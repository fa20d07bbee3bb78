"""The loss of a heat map with regressed values, on the ground and in a view alike."""

import torch
from torch import Tensor
from torch.nn import functional

from fewview.tasks.detect.heat_maps import HEAT, VALUES, WEIGHT

BOX_SIZE_WEIGHT = 0.1


def peak_loss(output: Tensor, maps: Tensor) -> Tensor:
    """[B], per person, from logits, offsets and any box sizes [B, 3 or 5, H, W] and `peak_targets`."""
    logits, heat = output[:, 0], maps[:, HEAT]
    is_peak, probability = heat == 1, logits.sigmoid()
    focal = torch.where(
        is_peak,
        -((1 - probability) ** 2) * functional.logsigmoid(logits),
        -((1 - heat) ** 4) * probability**2 * functional.logsigmoid(-logits),
    )
    errors = (output[:, 1:] - maps[:, VALUES]).abs()
    regression = maps[:, WEIGHT] * (
        errors[:, :2].mean(dim=1) + BOX_SIZE_WEIGHT * errors[:, 2:].sum(dim=1) / 2
    )
    return (focal + regression).sum(dim=(1, 2)) / is_peak.sum(dim=(1, 2)).clamp(min=1)
