"""Aggregators pool the features of a sample's views into one descriptor."""

import torch
from torch import Tensor


def masked_max(features: Tensor, mask: Tensor) -> Tensor:
    """[B, V, *F] and [B, V] to [B, *F]: the largest value over the views that are there."""
    absent = ~mask.reshape(*mask.shape, *[1] * (features.dim() - 2))
    return features.masked_fill(absent, torch.finfo(features.dtype).min).amax(dim=1)
