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
from fewview.evaluation.scoring import Scorer
from fewview.runs.cache import FeatureCache, network_key
from fewview.runs.features import PIXELS_AT_ONCE, Encoder, blocks
from fewview.runs.models import Model
from fewview.runtime.device import Device
from fewview.transmission.camera.saliency import saliency_score
from fewview.transmission.link.images import psnr, sized, whole_view
from fewview.transmission.link.messages import Message
from fewview.transmission.modeling.inference import InferenceNetwork
from fewview.transmission.training.inputs import side_of
from fewview_base.progress import Progress

ViewMeasure = Callable[[list[np.ndarray]], np.ndarray]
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

    def __init__(self, views: "MeasuredViews", measure: ViewMeasure, width: int) -> None:
        network = copy.copy(views.model.network)
        network.feature_shape = (width,)
        super().__init__(network, views.samples, Device(views.device.where, torch.float32))
        self.keys, self.measure = views.task.recipe.transmit, measure

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        parts = []
        for part in blocks(len(rows), max(1, PIXELS_AT_ONCE[self.device.where.type] // self.keys.input**2)):
            frames = self.samples.store.images(rows[part].tolist(), cameras[part].tolist())
            parts.append(self.measure([whole_view(frame, self.keys.whole) for frame in frames]))
        return self.device.tensor(np.concatenate(parts).astype(np.float32))


class MeasuredViews:
    """Rows of a scorer's store. Workers share the measuring, so all must ask for the same in order."""

    def __init__(self, name: str, model: Model, scorer: Scorer, rows: np.ndarray, progress: Progress) -> None:
        self.name, self.model, self.rows, self.progress = name, model, rows, progress
        self.task, self.samples, self.device = scorer.task, scorer.samples, scorer.device
        self.workers = scorer.workers
        self.available, self.labels = self.samples.available[rows], self.samples.targets(rows)["labels"]
        self.network = InferenceNetwork(model.network, self.task.recipe.transmit, self.device)
        self._received: dict[str, Received] = {}
        self._scores: dict[str, np.ndarray] = {}

    @cached_property
    def _key(self) -> str:
        return network_key(self.model.network, self.task.recipe)

    def received(self, form: str, keys: TransmitKeys) -> Received:
        name = f"{form}-{keys.codec}" + f"{keys.quality}" * (keys.codec == "jpeg")
        if name not in self._received:
            (width,) = self.model.network.feature_shape
            found = self._measured(name, partial(self._send, form, keys), width + 2)
            features = np.ascontiguousarray(found[..., :width])
            logits = self.network.logits(self.device.tensor(features)).cpu().numpy()
            self._received[name] = Received(
                features, logits, *found[..., width:].astype(float).transpose(2, 0, 1)
            )
        return self._received[name]

    def scores(self, method: Method, tau: float) -> np.ndarray:
        """[R, N] what importance is the percentile of."""
        name = f"saliency-{tau}" if method == "saliency" else method
        if name not in self._scores:
            if method == "random":
                rng = np.random.default_rng(self.task.recipe.seed)
                self._scores[name] = rng.random(self.samples.available.shape)[self.rows]
            else:
                measured = self._measured(name, partial(self._score, method, tau), 1)
                self._scores[name] = measured[..., 0].astype(float)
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

    def _measured(self, name: str, measure: ViewMeasure, width: int) -> np.ndarray:
        """[R, N, width], and 0 where a camera has no view."""
        cache = FeatureCache(_Measurer(self, measure, width), self.rows, self._key, self.task.recipe.cache_gb)
        cache.stem += f"-{name}-{self.device.dtype}"
        scorer = Scorer(self.task, cache, self.rows, self.workers)
        with self.progress(f"Measuring {name} on {self.name}", len(self.workers.share(self.rows))) as advance:
            return scorer.measure([lambda block: (block.held.all.cpu().numpy(),)], advance)[0][0]
