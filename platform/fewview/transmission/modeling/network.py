"""The classifier that every scheme shares, with the entropy head and the super-resolution generator."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.config.recipe import Recipe
from fewview.modeling.aggregators import AGGREGATORS, Pooling
from fewview.modeling.network import Tensors
from fewview.tasks.classify.task import MVCNN
from fewview.transmission.link.images import sized
from fewview.transmission.modeling.split_backbone import SplitBackbone
from fewview.transmission.modeling.superres import Generator

EARLY_HIDDEN = 256


class TransmitNetwork(MVCNN):
    def __init__(self, backbone: nn.Module, classes: int, recipe: Recipe) -> None:
        # The head is linear, so with the mean, logits can be pooled as well as features.
        super().__init__(backbone, Pooling(AGGREGATORS["mean"]), classes)
        self.backbone = halves = SplitBackbone(backbone, recipe.backbone)
        self.early_head = nn.Sequential(
            nn.LayerNorm(halves.early_width),
            nn.Linear(halves.early_width, EARLY_HIDDEN),
            nn.ReLU(),
            nn.Linear(EARLY_HIDDEN, classes),
        )
        keys = recipe.transmit.superres
        self.generator = Generator(keys.blocks, keys.width).requires_grad_(False)

    def encode(self, views: Tensors, cameras: Tensor) -> Tensor:
        return self._both(views)[1]

    def encode_with_loss(self, views: Tensors, cameras: Tensor) -> tuple[Tensor, Tensor]:
        """The entropy head learns beside the classifier, and leaves the backbone alone."""
        early, features = self._both(views)
        return features, functional.cross_entropy(self.early_logits(early), views["labels"], reduction="none")

    def head_modules(self) -> list[nn.Module]:
        """What is cached of a view includes its logits."""
        return []

    def early_logits(self, early: Tensor) -> Tensor:
        with torch.autocast(early.device.type, enabled=False):
            return self.early_head(early.float())

    def _both(self, views: Tensors) -> tuple[Tensor, Tensor]:
        images = views["images"]
        if "enhance" in views and (enhance := views["enhance"]).any():
            large = self.generator.enlarge(views["small"][enhance]).cpu().numpy()
            fitted = torch.from_numpy(np.stack([sized(image, images.shape[1]) for image in large]))
            images = images.index_put((enhance,), fitted.to(images.device))
        return self.backbone(self.normalise(images))
