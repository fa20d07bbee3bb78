"""Picking a few items from a long sequence."""

import numpy as np


def evenly_spaced(count: int, among: int) -> np.ndarray:
    """At most `count` distinct indices, from the first of `among` items to the last."""
    return np.unique(np.linspace(0, among - 1, count).astype(int))
