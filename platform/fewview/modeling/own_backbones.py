"""The user's own backbone: any module from normalised images [M, 3, H, W] to vectors or feature maps."""

from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.config.recipe import Recipe
from fewview_base.errors import InputError

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
PROBE_SIZE = (128, 128)


class OwnBackbone(nn.Module):
    """Gives the module what timm's models have, so that the tasks need not tell them apart."""

    def __init__(self, recipe: Recipe, pretrained: bool, size: Sequence[int]) -> None:
        super().__init__()
        self.module: Any = recipe.own("backbone")()
        if not isinstance(self.module, nn.Module):
            raise InputError(f"backbone={recipe.backbone} must give a torch.nn.Module when it is called")
        self.pretrained_cfg = IMAGENET | getattr(self.module, "pretrained_cfg", {})
        with torch.no_grad():  # This also gives lazy layers their shapes.
            self.probe = self.module.eval()(torch.zeros(2, 3, *size))
        if pretrained and recipe.pretrained and recipe.weights:
            try:
                safetensors.torch.load_model(self.module, recipe.weights)
            except (RuntimeError, safetensors.SafetensorError) as error:
                cause = " ".join(str(error).split())[:200]
                raise InputError(f"weights={recipe.weights} does not fit your backbone: {cause}") from None

    @property
    def has_statistics(self) -> bool:
        """Whether its batch normalisation has been trained, so that `freeze_norm` has something to keep."""
        norms = [each for each in self.modules() if isinstance(each, nn.BatchNorm2d)]
        return any(each.running_var is not None and bool((each.running_var != 1).any()) for each in norms)


class OwnVectors(OwnBackbone):
    """For classification. A feature map is averaged over its positions."""

    def __init__(self, recipe: Recipe, pretrained: bool, size: Sequence[int]) -> None:
        super().__init__(recipe, pretrained, size)
        if not isinstance(self.probe, Tensor) or self.probe.dim() not in (2, 4):
            raise InputError(f"backbone={recipe.backbone} must give a tensor [M, D] or [M, D, H, W]")
        self.head_hidden_size, self.gives_maps = self.probe.shape[1], self.probe.dim() == 4

    def forward(self, images: Tensor) -> Tensor:
        features = self.module(images)
        return features.mean(dim=(2, 3)) if self.gives_maps else features


class OwnMaps(OwnBackbone):
    """For detection. The module's one map is resampled to each of the strides that the detector reads."""

    def __init__(self, recipe: Recipe, pretrained: bool, strides: Sequence[int]) -> None:
        super().__init__(recipe, pretrained, PROBE_SIZE)
        if not isinstance(self.probe, Tensor) or self.probe.dim() != 4:
            raise InputError(f"backbone={recipe.backbone} must give a feature map [M, D, H, W] for detection")
        self.strides, self.widths = strides, [self.probe.shape[1]] * len(strides)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps, (height, width) = self.module(images), images.shape[2:]
        sizes = [(-(-height // stride), -(-width // stride)) for stride in self.strides]
        return [functional.interpolate(maps, size, mode="bilinear") for size in sizes]
