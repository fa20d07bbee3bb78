"""Aggregators pool the features of a sample's views into one descriptor.

An aggregator is built as `Aggregator(cameras, width)`. Its `forward` takes features [B, V, width], their
cameras [B, V] and a mask [B, V] that is False for views that are not there. It gives descriptors [B, D].
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from fewview.config.recipe import Recipe
from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion

CHANNELS = 192


def masked_max(features: Tensor, mask: Tensor) -> Tensor:
    """[B, V, *F] and [B, V] to [B, *F]: the largest value over the views that are there."""
    absent = ~mask.reshape(*mask.shape, *[1] * (features.dim() - 2))
    return features.masked_fill(absent, torch.finfo(features.dtype).min).amax(dim=1)


def masked_mean(features: Tensor, mask: Tensor) -> Tensor:
    """[B, V, D] and [B, V] to [B, D]: the mean over the views that are there."""
    return (features.float() * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)


class Pooling(nn.Module):
    """An aggregator without parameters, from a function of the features, cameras and mask."""

    def __init__(self, function: Callable[[Tensor, Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        return self.function(features, cameras, mask)


class Attention(nn.Module):
    """Each channel is a mean over the views, weighted by learnt gates that know the view's camera."""

    def __init__(self, cameras: int, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, CHANNELS))
        self.camera = nn.Embedding(cameras, CHANNELS)
        nn.init.normal_(self.camera.weight, std=0.1)
        self.residual, self.after = _residual_branch(), _residual_branch()
        self.gates = nn.Linear(CHANNELS, CHANNELS)

    def embed(self, features: Tensor, cameras: Tensor) -> Tensor:
        """Each view's values and gates [B, V, 2 × CHANNELS]."""
        values = self.project(features) + self.camera(cameras)
        values = values + self.residual(values)
        return torch.cat([values, self.gates(values)], dim=2)

    def pool(self, embedded: Tensor, mask: Tensor) -> Tensor:
        values, gates = embedded.chunk(2, dim=2)
        weights = gates.masked_fill(~mask[..., None], torch.finfo(gates.dtype).min).softmax(dim=1)
        pooled = (weights * values).sum(dim=1)
        return pooled + self.after(pooled)

    def forward(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        return self.pool(self.embed(features, cameras), mask)


def _residual_branch() -> nn.Module:
    layers = nn.LayerNorm(CHANNELS), nn.Linear(CHANNELS, CHANNELS), nn.ReLU(), nn.Linear(CHANNELS, CHANNELS)
    return nn.Sequential(*layers)


AGGREGATORS: dict[str, Callable[..., Any]] = {
    "attention": Attention,
    "max": lambda features, cameras, mask: masked_max(features, mask),
    "mean": lambda features, cameras, mask: masked_mean(features, mask),
}


def create_aggregator(recipe: Recipe, cameras: int, width: int) -> nn.Module:
    name = recipe.aggregator
    if not (found := recipe.own("aggregator") or AGGREGATORS.get(name)):
        raise InputError(f"aggregator={name}: there is no such aggregator. {suggestion(name, AGGREGATORS)}")
    build: Any = found
    return build(cameras, width) if inspect.isclass(found) else Pooling(found)


@torch.no_grad()
def descriptor_width(aggregator: nn.Module, width: int) -> int:
    cameras = torch.zeros(2, 3, dtype=torch.int64)
    pooled = aggregator.eval()(torch.zeros(*cameras.shape, width), cameras, cameras == 0)
    if not isinstance(pooled, Tensor) or pooled.dim() != 2 or len(pooled) != len(cameras):
        raise InputError("An aggregator must give one descriptor for each sample, as a tensor [B, D]")
    return pooled.shape[1]
