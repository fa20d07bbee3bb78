"""A backbone cut in two: the front can run on a camera, and the back on the server."""

from typing import Any

import torch
from torch import Tensor, nn

from fewview_base.errors import InputError

CUT_STRIDE = 8  # a ResNet's second stage
PROBE_SIDE = 64


class SplitBackbone(nn.Module):
    def __init__(self, backbone: Any, name: str) -> None:
        super().__init__()
        refusal = InputError(
            f"backbone={name} cannot be cut in two for transmission; a ResNet, a ConvNeXt or googlenet can"
        )
        maps = getattr(backbone, "feature_info", [])
        cuts = [part["module"] for part in maps if part["reduction"] == CUT_STRIDE]
        if not (cut := getattr(backbone, "cut", None) or (cuts and cuts[-1])):
            raise refusal
        front, back = _cut(backbone, cut.split("."))
        self.front, self.back = nn.Sequential(*front), nn.Sequential(*back)
        # Not every network is its children in a row, and only running it tells.
        probe = torch.linspace(-1, 1, 3 * PROBE_SIDE**2).reshape(1, 3, PROBE_SIDE, PROBE_SIDE)
        backbone.eval()
        try:
            with torch.no_grad():
                early, features = self(probe)
                same = torch.allclose(features, backbone(probe))
        except (RuntimeError, TypeError, AssertionError, NotImplementedError, ValueError):
            raise refusal from None
        if not same:
            raise refusal
        self.early_width, self.head_hidden_size = early.shape[1], features.shape[1]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The mean of the front's feature map [M, E], and the features [M, D]."""
        early = self.front(images)
        return early.detach().mean(dim=(2, 3)), self.back(early)


def _cut(module: nn.Module, path: list[str]) -> tuple[list[nn.Module], list[nn.Module]]:
    """The layers up to and with the one at `path`, and those after it."""
    if not path:
        return [module], []
    children = dict(module.named_children())
    layers, place = list(children.values()), list(children).index(path[0])
    front, back = _cut(layers[place], path[1:])
    return layers[:place] + front, back + layers[place + 1 :]
