"""A trained network as cameras and the server run it: arrays in and out, and each part on its own."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fewview.config.transmit import TransmitKeys
from fewview.modeling.flops import count_flops
from fewview.modeling.folding import fused
from fewview.modeling.network import TaskNetwork
from fewview.runtime.device import Device
from fewview.transmission.link.images import sized
from fewview.transmission.modeling.network import TransmitNetwork

Images = Sequence[np.ndarray]
"""Square uint8 RGB, of any sides."""


class InferenceNetwork:
    def __init__(self, network: TaskNetwork, keys: TransmitKeys, device: Device) -> None:
        assert isinstance(network, TransmitNetwork)
        self.network, self.keys, self.device = network, keys, device
        self._front, self._back = (fused(half, device.dtype) for half in network.backbone.children())

    def _run(self, part: Callable[[Tensor], Tensor], given: Tensor) -> Tensor:
        with torch.no_grad(), self.device.autocast():
            return part(given)

    def feature_maps(self, images: Images) -> Tensor:
        """[M, channels, H, W] from the front half."""
        fitted = self.device.tensor(np.stack([sized(image, self.keys.input) for image in images]))
        return self._run(self._front, self.network.normalise(fitted))

    def entropy(self, maps: Tensor) -> np.ndarray:
        """The paper's Eq. 2, of the small head's classes."""
        logits = self._run(self.network.early_logits, maps.float().mean(dim=(2, 3)))
        return torch.special.entr(logits.softmax(dim=1)).sum(dim=1).cpu().numpy()

    def features(self, maps: Tensor) -> Tensor:
        """[M, D] from the back half."""
        return self._run(self._back, maps).float()

    def logits(self, features: Tensor) -> Tensor:
        return self._run(self.network.head, features)

    def enlarged(self, smalls: Images) -> list[np.ndarray]:
        given = self.device.tensor(np.stack(smalls))
        return list(self._run(self.network.generator.enlarge, given).cpu().numpy())

    @cached_property
    def blank_maps(self) -> Tensor:
        return self.feature_maps([self._blank])

    @property
    def _blank(self) -> np.ndarray:
        return np.zeros((self.keys.small, self.keys.small, 3), np.uint8)

    @cached_property
    def flops(self) -> dict[str, int]:
        """Of each part for one view, counted as it runs."""
        maps = self.blank_maps
        parts = {
            "front": lambda: self.feature_maps([self._blank]),
            "entropy": lambda: self.entropy(maps),
            "back": lambda: self.features(maps),
            "generator": lambda: self.enlarged([self._blank]),
        }
        return {name: count_flops(part) for name, part in parts.items()}


def map_array(maps: Tensor) -> np.ndarray:
    """One view's feature map as a message holds it."""
    return maps[0].permute(1, 2, 0).float().cpu().numpy()
