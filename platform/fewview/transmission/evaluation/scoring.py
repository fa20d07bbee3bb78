"""Any scheme at any thresholds, from views that were measured once.

Shapes: R rows, N cameras, V views of an episode.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from fewview.config.transmit import Method, TransmitKeys
from fewview.evaluation.adaptive import Prefixes
from fewview.evaluation.scoring import PolicyScores, by_first
from fewview.runs.features import blocks
from fewview.selection.rollout import STOP, play
from fewview.transmission.camera.importance import importance_of, scale_of
from fewview.transmission.camera.saliency import saliency_flops
from fewview.transmission.evaluation.measurements import MeasuredViews
from fewview.transmission.link.costs import Usage, packing_flops
from fewview.transmission.link.messages import HEADER, REQUEST, Message
from fewview.transmission.link.schemes import WITH_IMPORTANCE, Sent, is_enhanced, pooled, what_is_sent
from fewview.transmission.modeling.inference import map_array
from fewview.transmission.server.selective import SelectivePolicy, stop_threshold

EPISODES_AT_ONCE = 1024
NEVER = 2.0  # a confidence that is not reached
_FORMS = {Sent.SMALL: "small", Sent.MEDIUM: "medium", Sent.WHOLE: "whole"}


@dataclass(frozen=True)
class SchemeScores:
    correct: np.ndarray
    """[R] for `selective`, the mean over the first cameras."""
    usage: Usage
    views: dict[str, float]
    """The mean number received, and of those how many came whole, and how many were enhanced."""
    loss: float = 0.0
    """The cross-entropy, which tells settings of equal accuracy apart."""


@dataclass(frozen=True)
class SelectivePrefixes(Prefixes):
    """Their counts are a right answer, a sample, and the bytes and whole views received so far."""

    whole: np.ndarray
    """[R, N, V] whether each view is whole."""
    labels: np.ndarray
    """[R, N, V] the answer after it."""

    def at(self, keys: TransmitKeys) -> PolicyScores:
        return self.stopped(stop_threshold(np.roll(self.whole, -1, axis=2), keys).astype(np.float32))


class SchemeScorer:
    """`training` holds the views among which importance is a percentile."""

    def __init__(self, views: MeasuredViews, training: MeasuredViews) -> None:
        self.views, self.training = views, training
        self._scales: dict[tuple[Method, float], list[float]] = {}
        self._prefixes: dict[tuple[object, ...], SelectivePrefixes] = {}

    def scale(self, method: Method, tau: float) -> list[float]:
        if (method, tau) not in self._scales:
            self._scales[method, tau] = scale_of(self.training.scores(method, tau)[self.training.available])
        return self._scales[method, tau]

    def importance(self, keys: TransmitKeys) -> np.ndarray:
        """[R, N], and 0 where a camera has no view."""
        assert keys.importance
        scores, scale = self.views.scores(keys.importance, keys.tau), self.scale(keys.importance, keys.tau)
        return importance_of(scores, scale, keys) * self.views.available

    def play(self, scheme: str, keys: TransmitKeys) -> SchemeScores:
        return self._selective(keys) if scheme == "selective" else self._unasked(scheme, keys)

    def _unasked(self, scheme: str, keys: TransmitKeys) -> SchemeScores:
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
        return SchemeScores(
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
        logits = np.zeros((*sent.shape, len(views.task.manifest.classes)))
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

    def _judging_flops(self, scheme: str, keys: TransmitKeys) -> float:
        """What each camera computes before it knows what to send."""
        flops = self.views.network.flops
        method = keys.importance if scheme in WITH_IMPORTANCE else None
        own = {"entropy": flops["entropy"], "saliency": saliency_flops(keys.whole)}.get(str(method), 0)
        return own + flops["front"] * (scheme == "weighted" or method == "entropy")

    def _selective(self, keys: TransmitKeys) -> SchemeScores:
        scores, flops = self.prefixes(keys).at(keys), self.views.network.flops
        steps, (_, _, sizes, wholes) = scores.mean_views, scores.per_sample[:, 0].mean(axis=0).tolist()
        work = wholes * packing_flops(keys.whole, keys) + (steps - wholes) * packing_flops(keys.small, keys)
        return SchemeScores(
            scores.per_sample[:, 0, 0].round(9),
            Usage(sizes, work, steps * (flops["front"] + flops["back"]), sizes, work, 2 * steps),
            {"views": steps, "whole_views": wholes, "enhanced_views": 0.0},
        )

    def prefixes(self, keys: TransmitKeys) -> SelectivePrefixes:
        if (name := (keys.codec, keys.quality, keys.wholes)) not in self._prefixes:
            there = self.views.available
            row, first = there.nonzero()
            parts = [
                self._played(row[part], first[part], keys) for part in blocks(len(row), EPISODES_AT_ONCE)
            ]
            arrays = (by_first(there, np.concatenate(each)) for each in zip(*parts, strict=True))
            self._prefixes[name] = SelectivePrefixes(there, *arrays)
        return self._prefixes[name]

    def _played(self, row: np.ndarray, first: np.ndarray, keys: TransmitKeys) -> tuple[np.ndarray, ...]:
        views, device, most = self.views, self.views.device, self.views.task.recipe.views
        small, large = views.received("small", keys), views.received("whole", keys)

        def fetch(episodes: Tensor, cameras: Tensor, whole: Tensor) -> Tensor:
            place = row[episodes.cpu().numpy()], cameras.cpu().numpy()
            as_whole, as_small = (device.tensor(form.features[place]) for form in (large, small))
            return torch.where(whole[:, None], as_whole, as_small)

        endless = keys.at(sure=NEVER, unsure=NEVER)
        policy = SelectivePolicy(views.model, endless, most, device.tensor(views.available[row]), fetch)
        state, steps = (
            play(policy.start(device.tensor(first)), policy.features),
            np.arange(most + keys.wholes),
        )
        cameras = np.full((len(row), len(steps)), STOP)
        cameras[:, : state.mask.shape[1]] = state.cameras.masked_fill(~state.mask, STOP).cpu().numpy()
        after = [policy.belief(state.after(step + 1)) for step in steps.tolist()]
        beliefs = torch.stack(after, dim=1).cpu().numpy()
        whole = steps >= policy.smalls.cpu().numpy()[:, None]
        sizes = np.where(whole, large.bytes[row[:, None], cameras], small.bytes[row[:, None], cameras])
        labels, taken = beliefs.argmax(axis=2), cameras != STOP
        received = (((sizes + REQUEST.size) * taken).cumsum(axis=1), (whole & taken).cumsum(axis=1))
        counts = np.stack([labels == views.labels[row, None], np.ones(labels.shape), *received], axis=-1)
        return cameras, counts[:, :, None], beliefs.max(axis=2), whole, labels
