"""The network of a task.

Shapes: M views, B samples, V views of one sample, *F one view's features.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from fewview.modeling.aggregators import masked_max

Tensors = dict[str, Tensor]


class TaskNetwork(nn.Module, ABC):
    """The paper's f (`encode`), aggregation (`pool`) and g (`head`). Callers run it under autocast."""

    backbone: nn.Module
    """The pretrained part, used through its `forward` alone. The rest has the head's learning rate."""
    normalise: nn.Module
    """From a view's `images` to the backbone's input. Nothing else reads what it gives."""
    feature_shape: tuple[int, ...]
    """*F: (D,) for a vector, (D, H, W) for a map."""
    observation_shape: tuple[int, ...]
    """The shape that `observe` gives one view."""

    @abstractmethod
    def encode(self, views: Tensors, cameras: Tensor) -> Tensor:
        """Stacked `Inputs.view` arrays [M, ...] and their cameras [M] to features [M, *F]."""

    def encode_with_loss(self, views: Tensors, cameras: Tensor) -> tuple[Tensor, Tensor]:
        """For training: the features, and each view's own auxiliary loss [M]."""
        features = self.encode(views, cameras)
        return features, torch.zeros(len(features), device=features.device)

    def embed(self, features: Tensor, cameras: Tensor) -> Tensor:
        """The part of the aggregation that takes each of the views [B, V, *F] alone.

        Whoever answers from many sets of the same views does it once.
        """
        return features

    def pool(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        """Embedded features of cameras [B, V] to one descriptor a sample, without views masked False."""
        return masked_max(features, mask)

    @abstractmethod
    def head(self, pooled: Tensor) -> Tensor:
        """Descriptors to the float32 output [B, ...]."""

    def head_modules(self) -> list[nn.Module]:
        """Parts that `encode` does not use. They may change while the features stay in the cache."""
        return []

    def observe(self, features: Tensor) -> Tensor:
        """What the selector sees of features [M, *F]. It has no parameters."""
        return features

    def answer(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        return self.answer_embedded(self.embed(features, cameras), cameras, mask)

    def answer_embedded(self, embedded: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.pool(embedded, cameras, mask))
