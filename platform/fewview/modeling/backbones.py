"""Backbones from timm, with their pretrained weights. Run as a module, it fills the download cache."""

import itertools
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from fewview.config.recipe import Recipe
from fewview_base.errors import InputError, WorkError


def create_backbone(recipe: Recipe, pretrained: bool, **options: Any) -> nn.Module:
    """The recipe's backbone without its classifier. `options` go to `timm.create_model`."""
    import timm

    name = recipe.backbone
    pretrained = pretrained and recipe.pretrained
    if name == "googlenet":
        from fewview.modeling.googlenet import create_googlenet

        return create_googlenet(pretrained, recipe.weights)
    if ":" in name or not timm.is_model(name):
        raise InputError(f"backbone={name}: timm has no such model; `timm.list_models()` names them")
    if pretrained and recipe.weights:
        options["pretrained_cfg_overlay"] = {"file": recipe.weights, "custom_load": False}
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **options)
    except (OSError, RuntimeError, KeyError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0]
        if pretrained and recipe.weights:
            raise InputError(f"weights={recipe.weights} does not hold weights of {name}: {cause}") from None
        if isinstance(error, OSError):
            raise WorkError(
                f"The weights of {name} could not be downloaded. Fetch model.safetensors from "
                f"https://huggingface.co/timm/{name} elsewhere, and give weights=FILE."
            ) from None
        raise InputError(f"backbone={name}: {cause}") from None


def freeze_leading(backbone: Any, parts: int) -> None:
    """Keep the stem and the first stages as pretrained, which also spares their backward pass."""
    for parameters in _parts(backbone)[:parts] if parts else ():
        for parameter in parameters:
            parameter.requires_grad_(False)


def _parts(backbone: Any) -> list[list[nn.Parameter]]:
    """The parameters of the stem and of each stage. A feature extractor's parts end at its feature maps."""
    from timm.models import group_parameters

    if hasattr(backbone, "group_matcher"):
        groups = group_parameters(backbone, backbone.group_matcher(coarse=True), return_values=True)
        return [groups[number] for number in sorted(groups)]
    # timm flattens `stages.0` to `stages_0` in some feature extractors.
    modules = {name.replace(".", "_"): module for name, module in backbone.named_modules()}
    names, parts = list(modules), []
    for info in backbone.feature_info.info:
        if (last := info["module"].replace(".", "_")) in modules:
            earlier = (modules[name].parameters(recurse=False) for name in names[: names.index(last)])
            parts.append([*itertools.chain(*earlier), *modules[last].parameters()])
    return parts


class Normalise(nn.Module):
    """uint8 images [M, H, W, 3] to what the backbone was trained on, [M, 3, H, W] in channels-last memory."""

    scale: Tensor
    shift: Tensor

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        config: Any = backbone.pretrained_cfg
        mean, deviation = torch.tensor(config["mean"]), torch.tensor(config["std"])
        self.register_buffer("scale", 1 / (255 * deviation))
        self.register_buffer("shift", -mean / deviation)

    def forward(self, images: Tensor) -> Tensor:
        return (images.float() * self.scale + self.shift).permute(0, 3, 1, 2)


if __name__ == "__main__":
    create_backbone(Recipe(), pretrained=True)
