"""Weighing accuracy against cost, on validation. Needs no torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

ResultRow = dict[str, Any]


def likely_loss(correct: np.ndarray, reference: np.ndarray) -> float:
    """Points lost against the reference on the same samples, plus one standard error.

    Without the margin, the cheapest of many settings would be one that was lucky on a small validation split.
    """
    lost = 100 * (reference - correct)
    return round(float(lost.mean() + lost.std() / np.sqrt(len(lost))), 6)


def rank(loss: float, joules: float, tolerance: float) -> tuple[float, float]:
    """Lowest for the cheapest setting within the tolerance, or where none is, for the nearest."""
    return max(loss, tolerance), joules


def cheapest(rows: Sequence[ResultRow], tolerance: float) -> ResultRow:
    return min(rows, key=lambda row: rank(row["validation_loss"], row["validation_joules"], tolerance))


def frontier(rows: Sequence[ResultRow], cost: str) -> list[ResultRow]:
    """The rows that are more accurate on validation than every one that costs no more there."""
    best: list[ResultRow] = []
    for row in sorted(rows, key=lambda row: (row[f"validation_{cost}"], -row["validation"])):
        if not best or row["validation"] > best[-1]["validation"] + 1e-9:
            best.append(row)
    return best
