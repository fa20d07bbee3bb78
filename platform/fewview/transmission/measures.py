"""Every view of a split, sent once in each form. Schemes and thresholds only choose among the results.

Shapes: R rows, N cameras, D features, C classes.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from fewview.config.transmit import Method, TransmitKeys
from fewview.runs.cache import FeatureCache, network_key
from fewview.runs.context import Workshop
from fewview.runs.features import PIXELS_AT_ONCE, Encoder, blocks
from fewview.runs.models import Model
from fewview.runtime.device import Device
from fewview.transmission.deployed import Deployed
from fewview.transmission.images import psnr, sized, whole_view
from fewview.transmission.inputs import side_of
from fewview.transmission.messages import Message
from fewview.transmission.saliency import saliency_score

Measure = Callable[[list[np.ndarray]], np.ndarray]
"""Gives [M, width] for M whole views."""


@dataclass(frozen=True)
class Received:
    """What the server makes of each view in one form."""

    features: np.ndarray
    """[R, N, D]"""
    logits: np.ndarray
    """[R, N, C]"""
    bytes: np.ndarray
    """[R, N] the length of its message."""
    psnr: np.ndarray
    """[R, N] of a small view once it is enlarged."""


class _Measurer(Encoder):
    """Lets the feature cache keep any numbers of a view, in float32."""

    def __init__(self, views: "Views", measure: Measure, width: int) -> None:
        network = copy.copy(views.model.network)
        network.feature_shape = (width,)
        super().__init__(network, views.shop.samples, Device(views.shop.device.where, torch.float32))
        self.keys, self.measure = views.shop.recipe.transmit, measure

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        parts = []
        for part in blocks(len(rows), max(1, PIXELS_AT_ONCE[self.device.where.type] // self.keys.input**2)):
            frames = self.samples.store.images(rows[part].tolist(), cameras[part].tolist())
            parts.append(self.measure([whole_view(frame, self.keys.whole) for frame in frames]))
        return self.device.tensor(np.concatenate(parts).astype(np.float32))


class Views:
    """The workers of a team share the measuring, so all of them must ask for the same things in order."""

    def __init__(self, shop: Workshop, model: Model, rows: np.ndarray, name: str) -> None:
        self.shop, self.model, self.rows, self.name = shop, model, rows, name
        self.available, self.labels = shop.samples.available[rows], shop.samples.targets(rows)["labels"]
        self.network = Deployed(model.network, shop.recipe.transmit, shop.device)
        self._received: dict[str, Received] = {}
        self._scores: dict[str, np.ndarray] = {}

    @cached_property
    def _key(self) -> str:
        return network_key(self.model.network, self.shop.recipe)

    def received(self, form: str, keys: TransmitKeys) -> Received:
        name = f"{form}-{keys.codec}" + f"{keys.quality}" * (keys.codec == "jpeg")
        if name not in self._received:
            (width,) = self.model.network.feature_shape
            found = self._measured(name, partial(self._send, form, keys), width + 2)
            features = np.ascontiguousarray(found[..., :width])
            logits = self.network.logits(self.shop.device.tensor(features)).cpu().numpy()
            self._received[name] = Received(
                features, logits, *found[..., width:].astype(float).transpose(2, 0, 1)
            )
        return self._received[name]

    def scores(self, method: Method, tau: float) -> np.ndarray:
        """[R, N] what importance is the percentile of."""
        name = f"saliency-{tau}" if method == "saliency" else method
        if name not in self._scores:
            if method == "random":
                chances = np.random.default_rng(self.shop.recipe.seed).random(
                    self.shop.samples.available.shape
                )
                self._scores[name] = chances[self.rows]
            else:
                self._scores[name] = self._measured(name, partial(self._score, method, tau), 1)[
                    ..., 0
                ].astype(float)
        return self._scores[name]

    def _send(self, form: str, keys: TransmitKeys, wholes: list[np.ndarray]) -> np.ndarray:
        network, side = self.network, side_of(form, keys)
        messages = [Message(0, image=sized(whole, side)).pack(keys) for whole in wholes]
        images = [image for sent in messages if (image := Message.unpack(sent, keys).image) is not None]
        if form == "enhanced":
            images = network.enlarged(images)
        sharpness = [
            psnr(sized(image, keys.whole), whole) if side == keys.small else 0
            for image, whole in zip(images, wholes, strict=True)
        ]
        features = network.features(network.feature_maps(images)).cpu().numpy()
        return np.column_stack([features, list(map(len, messages)), sharpness])

    def _score(self, method: Method, tau: float, wholes: list[np.ndarray]) -> np.ndarray:
        if method == "entropy":
            return self.network.entropy(self.network.feature_maps(wholes))[:, None]
        return np.array([[saliency_score(whole, tau)] for whole in wholes])

    def _measured(self, name: str, measure: Measure, width: int) -> np.ndarray:
        """[R, N, width], and 0 where a camera has no view."""
        shop, device = self.shop, self.shop.device
        cache = FeatureCache(_Measurer(self, measure, width), self.rows, self._key, shop.recipe.cache_gb)
        cache.stem += f"-{name}-{device.dtype}"
        mine, parts = shop.team.share(self.rows), []
        with shop.progress(f"Measuring {name} on {self.name}", len(mine)) as advance:
            for part in blocks(len(mine), cache.size):
                index, cameras = shop.samples.available[mine[part]].nonzero()
                parts.append(
                    cache.features(device.tensor(mine[part][index]), device.tensor(cameras)).cpu().numpy()
                )
                advance(len(mine[part]))
        found = np.zeros((*self.available.shape, width), np.float32)
        found[self.available] = np.concatenate(
            [part for worker in shop.team.gather(parts) for part in worker]
        )
        return found
