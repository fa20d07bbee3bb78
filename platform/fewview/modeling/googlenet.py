"""GoogLeNet from torchvision, with the few attributes that the tasks expect of a timm model."""

from typing import Any, ClassVar

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import GoogLeNet, GoogLeNet_Weights

from fewview_base.errors import InputError, WorkError


class GoogLeNetBackbone(GoogLeNet):
    pretrained_cfg: ClassVar = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
    head_hidden_size = 1024
    cut = "inception4d"
    """The last layer on a camera in the transmission paper: three convolutions and six inception blocks."""

    def __init__(self) -> None:
        super().__init__(aux_logits=False, init_weights=False)
        self.dropout, self.fc = nn.Flatten(), nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        for layer in self.children():
            images = layer(images)
        return images

    def group_matcher(self, coarse: bool = False) -> dict[str, Any]:
        return {"stem": r"^conv", "blocks": r"^inception(\d)"}


def create_googlenet(pretrained: bool, weights: str | None) -> nn.Module:
    backbone = GoogLeNetBackbone()
    if not pretrained:
        return backbone
    try:
        state = (
            load_file(weights)
            if weights
            else GoogLeNet_Weights.IMAGENET1K_V1.get_state_dict(weights_only=True)
        )
        backbone.load_state_dict(
            {name: value for name, value in state.items() if not name.startswith(("aux", "fc."))}
        )
    except (OSError, RuntimeError, SafetensorError):
        if weights:
            raise InputError(
                f"weights={weights} does not hold the weights of torchvision's googlenet"
            ) from None
        raise WorkError(
            "The weights of googlenet could not be downloaded. Save torchvision's as a .safetensors file "
            "elsewhere, and give weights=FILE."
        ) from None
    return backbone
