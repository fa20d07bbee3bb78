"""How long a scene stays the same. A detector makes the same errors on frames that show the same scene."""

from collections.abc import Sequence

import numpy as np

from fewview_base.spacing import evenly_spaced
from fewview_data.rigs.scores import MATCH_METRES

PAIRS = 300
UNRELATED = 0.05


def block_length(frames: Sequence[np.ndarray]) -> int:
    """The length of a block of frames that is nearly independent of the next, from positions [people, 2].

    The correlation of two frames is the share of people who still stand where somebody stood, above chance.
    A block is twice the sum of the correlations over all lags, less one. So unrelated frames give 1.
    """
    order = np.random.default_rng(0).integers(len(frames), size=(4 * PAIRS, 2))
    chance = _overlap([(frames[one], frames[other]) for one, other in order if one != other])
    total, lag = 1.0, 1
    while lag < len(frames):
        starts = evenly_spaced(PAIRS, len(frames) - lag)
        overlap = _overlap([(frames[start], frames[start + lag]) for start in starts])
        correlation = (overlap - chance) / (1 - chance) if chance < 1 - UNRELATED else 1
        if correlation < UNRELATED:
            break
        step = max(1, lag // 4)  # Long lags are sampled, so that hours of video cost no more than minutes.
        total, lag = total + 2 * correlation * step, lag + step
    return round(2 * total - 1)


def _overlap(pairs: list[tuple[np.ndarray, np.ndarray]]) -> float:
    near = [
        (np.linalg.norm(one[:, None] - other, axis=2) <= MATCH_METRES).any(axis=1) for one, other in pairs
    ]
    return float(np.concatenate(near).mean()) if any(map(len, near)) else 0.0
