"""The policy that looks nothing up but the first camera: a table of further cameras for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from fewview.selection.rollout import State, best_remaining


def preferences(sets: Sequence[Sequence[int]], order: Sequence[int], count: int) -> np.ndarray:
    """[N, N] for each first camera: its own set comes first, and then the other cameras in this order."""
    own = {cameras[0]: cameras for cameras in sets}
    table = np.zeros((count, count), np.float32)
    for first in range(count):
        ranked = list(dict.fromkeys([*own.get(first, ()), *order]))
        table[first, ranked] = np.arange(len(ranked), 0, -1)
    return table


@dataclass(frozen=True)
class FixedChoice:
    preferences: Tensor

    def __call__(self, state: State) -> Tensor:
        return best_remaining(self.preferences[state.cameras[:, 0]], state.remaining)
