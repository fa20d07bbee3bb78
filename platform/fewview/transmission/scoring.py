"""Any scheme at any thresholds, from views that were measured once.

Shapes: R rows, N cameras, E episodes (a row and its first camera), S steps.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from fewview.config.transmit import Method, TransmitKeys
from fewview.runs.features import blocks
from fewview.selection.rollout import STOP
from fewview.transmission.costs import Usage, packing_flops
from fewview.transmission.deployed import map_array
from fewview.transmission.importance import importance_of, scale_of
from fewview.transmission.measures import Views
from fewview.transmission.messages import HEADER, REQUEST, Message
from fewview.transmission.saliency import saliency_flops
from fewview.transmission.schemes import WITH_IMPORTANCE, Sent, is_enhanced, pooled, what_is_sent
from fewview.transmission.selective import Dialogue, goes_on

EPISODES_AT_ONCE = 1024
NEVER = 2.0  # a confidence that is not reached
_FORMS = {Sent.SMALL: "small", Sent.MEDIUM: "medium", Sent.WHOLE: "whole"}


@dataclass(frozen=True)
class Played:
    correct: np.ndarray
    """[R] for `selective`, the mean over the first cameras."""
    usage: Usage
    views: dict[str, float]
    """The mean number received, and of those how many came whole, and how many were enhanced."""
    loss: float = 0.0
    """The cross-entropy, which tells settings of equal accuracy apart."""


@dataclass(frozen=True)
class Trace:
    """Episodes of `selective` that never stopped. One that stops is the beginning of one of these."""

    cameras: np.ndarray
    """[E, S], and STOP after the last."""
    whole: np.ndarray
    confidence: np.ndarray
    labels: np.ndarray
    bytes: np.ndarray

    def taken(self, keys: TransmitKeys) -> np.ndarray:
        """[E, S] the steps that these thresholds take."""
        going = goes_on(self.confidence[:, :-1], self.whole[:, 1:], keys)
        return np.pad(going, ((0, 0), (1, 0)), constant_values=True).cumprod(axis=1).astype(bool) & (
            self.cameras != STOP
        )

    def answers(self, taken: np.ndarray) -> np.ndarray:
        return self.labels[np.arange(len(taken)), taken.sum(axis=1) - 1]


class SchemeScorer:
    """`training` holds the views among which importance is a percentile."""

    def __init__(self, views: Views, training: Views) -> None:
        self.views, self.training = views, training
        self._scales: dict[tuple[Method, float], list[float]] = {}
        self._traces: dict[tuple[object, ...], Trace] = {}

    def scale(self, method: Method, tau: float) -> list[float]:
        if (method, tau) not in self._scales:
            self._scales[method, tau] = scale_of(self.training.scores(method, tau)[self.training.available])
        return self._scales[method, tau]

    def importance(self, keys: TransmitKeys) -> np.ndarray:
        """[R, N], and 0 where a camera has no view."""
        assert keys.importance
        scores, scale = self.views.scores(keys.importance, keys.tau), self.scale(keys.importance, keys.tau)
        return importance_of(scores, scale, keys) * self.views.available

    def play(self, scheme: str, keys: TransmitKeys) -> Played:
        return self._selective(keys) if scheme == "selective" else self._unasked(scheme, keys)

    def _unasked(self, scheme: str, keys: TransmitKeys) -> Played:
        views, there, flops = self.views, self.views.available, self.views.network.flops
        importance = self.importance(keys) if scheme in WITH_IMPORTANCE else np.zeros(there.shape)
        sent = np.where(there, what_is_sent(scheme, importance, keys), Sent.NOTICE)
        asked = (sent == Sent.NOTICE).all(axis=1)
        sent[asked, importance[asked].argmax(axis=1)] = Sent.SMALL
        enhanced = (sent == Sent.SMALL) & is_enhanced(scheme, importance, keys)
        logits, sizes = self._arrivals(sent, enhanced, keys)
        received = sent != Sent.NOTICE
        belief = log_softmax(pooled(scheme, logits, importance, received), axis=1)

        packing = np.array([packing_flops(kind.side(keys), keys) for kind in Sent])
        work = (self._judging_flops(scheme, keys) + packing[sent]) * there
        agreeing = asked * (HEADER.size + REQUEST.size)  # the notice of the view that is then asked for
        each = flops["back"] + flops["front"] * (scheme != "weighted")
        per_sample = (
            sizes.sum(axis=1) + agreeing,
            work.sum(axis=1),
            received.sum(axis=1) * each + enhanced.sum(axis=1) * flops["generator"],
            sizes.max(axis=1) + agreeing,
            work.max(axis=1),
            1 + 2 * asked,
        )
        counted = {"views": received, "whole_views": sent == Sent.WHOLE, "enhanced_views": enhanced}
        return Played(
            (belief.argmax(axis=1) == views.labels).astype(float),
            Usage(*(float(values.mean()) for values in per_sample)),
            {name: float(flags.sum(axis=1).mean()) for name, flags in counted.items()},
            -float(np.take_along_axis(belief, views.labels[:, None], axis=1).mean()),
        )

    def _arrivals(
        self, sent: np.ndarray, enhanced: np.ndarray, keys: TransmitKeys
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each view's logits [R, N, C], and the length of its message [R, N]."""
        views = self.views
        logits = np.zeros((*sent.shape, len(views.shop.manifest.classes)))
        sizes = views.available * float(HEADER.size)
        for form, chosen in (
            {form: sent == kind for kind, form in _FORMS.items()} | {"enhanced": enhanced}
        ).items():
            if chosen.any():
                found = views.received(form, keys)
                logits[chosen], sizes[chosen] = found.logits[chosen], found.bytes[chosen]
        if (chosen := sent == Sent.FEATURES).any():  # float32 loses nothing of a whole view's feature map
            logits[chosen] = views.received("whole", keys.at(codec="raw")).logits[chosen]
            sizes[chosen] = self._feature_bytes
        return logits, sizes

    @cached_property
    def _feature_bytes(self) -> int:
        network = self.views.network
        return len(Message(0, features=map_array(network.blank_maps)).pack(network.keys))

    def _judging_flops(self, scheme: str, keys: TransmitKeys) -> int:
        """What each camera computes before it knows what to send."""
        flops = self.views.network.flops
        method = keys.importance if scheme in WITH_IMPORTANCE else None
        own = {"entropy": flops["entropy"], "saliency": saliency_flops(keys.whole)}.get(str(method), 0)
        return own + flops["front"] * (scheme == "weighted" or method == "entropy")

    def _selective(self, keys: TransmitKeys) -> Played:
        views, trace = self.views, self.trace(keys)
        row, taken = views.available.nonzero()[0], trace.taken(keys)
        weights = 1 / views.available.sum(axis=1)[row]

        def mean(values: np.ndarray | int) -> float:
            return float((values * taken).sum(axis=1) @ weights / len(views.rows))

        sizes, steps = mean(trace.bytes + REQUEST.size), mean(1)
        work = mean(np.where(trace.whole, packing_flops(keys.whole, keys), packing_flops(keys.small, keys)))
        flops = views.network.flops
        return Played(
            np.bincount(row, weights * (trace.answers(taken) == views.labels[row])).round(9),
            Usage(sizes, work, steps * (flops["front"] + flops["back"]), sizes, work, 2 * steps),
            {"views": steps, "whole_views": mean(trace.whole), "enhanced_views": 0.0},
        )

    def trace(self, keys: TransmitKeys) -> Trace:
        if (name := (keys.codec, keys.quality, keys.wholes)) not in self._traces:
            row, first = self.views.available.nonzero()
            parts = [
                self._traced(row[part], first[part], keys) for part in blocks(len(row), EPISODES_AT_ONCE)
            ]
            self._traces[name] = Trace(*map(np.concatenate, zip(*parts, strict=True)))
        return self._traces[name]

    def _traced(self, row: np.ndarray, first: np.ndarray, keys: TransmitKeys) -> tuple[np.ndarray, ...]:
        views, device, most = self.views, self.views.shop.device, self.views.shop.recipe.views
        small, large = views.received("small", keys), views.received("whole", keys)

        def fetch(episodes: Tensor, cameras: Tensor, whole: Tensor) -> Tensor:
            place = row[episodes.cpu().numpy()], cameras.cpu().numpy()
            as_whole, as_small = (device.tensor(form.features[place]) for form in (large, small))
            return torch.where(whole[:, None], as_whole, as_small)

        endless = keys.at(sure=NEVER, unsure=NEVER)
        dialogue = Dialogue(views.model, endless, most, device.tensor(views.available[row]), fetch)
        state, steps = dialogue.play(device.tensor(first)), np.arange(most + keys.wholes)
        cameras = np.full((len(row), len(steps)), STOP)
        cameras[:, : state.mask.shape[1]] = state.cameras.masked_fill(~state.mask, STOP).cpu().numpy()
        beliefs = (
            torch.stack([dialogue.belief(state.after(step + 1)) for step in steps.tolist()], dim=1)
            .cpu()
            .numpy()
        )
        whole = steps >= dialogue.smalls.cpu().numpy()[:, None]
        sizes = np.where(whole, large.bytes[row[:, None], cameras], small.bytes[row[:, None], cameras])
        return cameras, whole, beliefs.max(axis=2), beliefs.argmax(axis=2), sizes
