"""Each scheme's rules. Cameras and the server apply them to one sample, and evaluation to a split."""

from enum import IntEnum

import numpy as np

from fewview.config.transmit import TransmitKeys

SCHEMES = ("full", "baseline", "weighted", "hr", "lr", "enhanced", "selective")
WITH_IMPORTANCE = ("weighted", "hr", "lr", "enhanced")
WITH_THRESHOLDS = ("hr", "enhanced")
WITH_SUPERRES = ("lr", "enhanced")


class Sent(IntEnum):
    NOTICE = 0
    SMALL = 1
    MEDIUM = 2
    WHOLE = 3
    FEATURES = 4

    def side(self, keys: TransmitKeys) -> int:
        return (0, keys.small, keys.medium, keys.whole, 0)[self]


_ALWAYS = {"full": Sent.WHOLE, "baseline": Sent.MEDIUM, "weighted": Sent.FEATURES, "lr": Sent.SMALL}


def what_is_sent(scheme: str, importance: np.ndarray, keys: TransmitKeys) -> np.ndarray:
    """A `Sent` for each view, before the server asks for anything."""
    if scheme not in WITH_THRESHOLDS:
        return np.full(importance.shape, _ALWAYS[scheme])
    assert keys.drop_below is not None and keys.whole_above is not None
    kept = np.where(importance > keys.whole_above, Sent.WHOLE, Sent.SMALL)
    return np.where(importance < keys.drop_below, Sent.NOTICE, kept)


def is_enhanced(scheme: str, importance: np.ndarray, keys: TransmitKeys) -> np.ndarray:
    """Whether each view, if it came small, is enlarged by the generator."""
    if scheme not in WITH_SUPERRES:
        return np.zeros(importance.shape, bool)
    assert keys.enhance_above is not None
    return importance > keys.enhance_above


def pooled(scheme: str, logits: np.ndarray, importance: np.ndarray, received: np.ndarray) -> np.ndarray:
    """The weighted mean of [..., V, C] over the views received. The head is linear: it pools features."""
    weights = received * (importance if scheme in WITH_IMPORTANCE else 1.0)
    return np.einsum("...v,...vc->...c", weights / weights.sum(axis=-1, keepdims=True), logits)
