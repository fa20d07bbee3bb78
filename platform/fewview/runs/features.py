"""View sources that compute or hold features."""

import math
from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor

from fewview.modeling.folding import for_inference
from fewview.modeling.network import TaskNetwork
from fewview.runtime.device import Device
from fewview.selection.rollout import ViewSource
from fewview.tasks.inputs import Samples, Seed

# A CPU is fastest when a batch fits its cache.
PIXELS_AT_ONCE = {"cpu": 32 * 112 * 112, "cuda": 256 * 224 * 224}
VALUES_AT_ONCE = 1 << 24
MOST_ROWS = 64


class Encoder:
    """Reads views from the store and runs a fixed network on them."""

    def __init__(
        self, network: TaskNetwork, samples: Samples, device: Device, seed: Seed | None = None
    ) -> None:
        self.network, self.samples, self.device, self.seed = network, samples, device, seed

    @cached_property
    def _fast(self) -> TaskNetwork:
        return for_inference(self.network, self.device.dtype)

    @torch.no_grad()
    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        device = self.device
        size = max(1, PIXELS_AT_ONCE[device.where.type] // math.prod(self.samples.store.manifest.size))
        parts = []
        for some_rows, some_cameras in zip(rows.split(size), cameras.split(size), strict=True):
            views = self.samples.views(some_rows.cpu().numpy(), some_cameras.cpu().numpy(), self.seed)
            with device.autocast():
                parts.append(self._fast.encode(device.tensors(views), some_cameras).to(device.dtype))
        return torch.cat(parts)


class FeatureBlock:
    """The features [R, N, *F] of every view of some rows, in memory."""

    def __init__(self, source: ViewSource, rows: Tensor, available: Tensor) -> None:
        self.rows = rows
        index, cameras = available.nonzero(as_tuple=True)
        features = source.features(rows[index], cameras)
        self.all = features.new_zeros(*available.shape, *features.shape[1:])
        self.all[index, cameras] = features

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        return self.all[torch.searchsorted(self.rows, rows), cameras]


def rows_at_once(network: TaskNetwork, cameras: int) -> int:
    """How many samples' features, from every camera, are held together."""
    return min(max(1, VALUES_AT_ONCE // (cameras * math.prod(network.feature_shape))), MOST_ROWS)


def blocks(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))
