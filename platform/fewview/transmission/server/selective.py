"""`selective`: the server asks for one small view at a time, then for whole ones, until it is sure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewview.config.transmit import TransmitKeys
from fewview.runs.models import Model
from fewview.selection.policies import StopWhenConfident
from fewview.selection.rollout import STOP, State, Steps, steps

Fetch = Callable[[Tensor, Tensor, Tensor], Tensor | None]
"""Gives the features [M, D] for episodes [M], their cameras [M], and whether each view is whole [M]."""


def stop_threshold(next_is_whole: Any, keys: TransmitKeys) -> Any:
    """The confidence at which to stop, for an array or a tensor. A whole view is asked for less readily."""
    assert keys.sure is not None and keys.unsure is not None
    return next_is_whole * min(keys.sure, keys.unsure) + ~next_is_whole * keys.sure


@dataclass
class SelectivePolicy:
    """B episodes. It is both the policy and the view source of their rollout."""

    model: Model
    keys: TransmitKeys
    views: int
    available: Tensor
    """[B, N]"""
    fetch: Fetch

    def start(self, first: Tensor) -> Steps:
        self.smalls = self.available.sum(dim=1).clamp(max=self.views)
        episodes, self._step = torch.arange(len(first)).to(first), 0
        return steps(self, episodes, first, self.available, self.views + self.keys.wholes)

    @torch.no_grad()
    def belief(self, state: State) -> Tensor:
        """[B, classes]. The noise of a mean falls with the root of the count, so logits are scaled by it."""
        logits = self.model.network.answer(state.features, state.cameras, state.mask)
        return (logits * state.mask.sum(dim=1, keepdim=True).sqrt()).softmax(dim=1)

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor | None:
        self._step += 1
        return self.fetch(rows, cameras, self._step > self.smalls[rows])

    def __call__(self, state: State) -> Tensor:
        threshold = stop_threshold(self._step >= self.smalls, self.keys)
        return StopWhenConfident(self._next, lambda seen: self.belief(seen).amax(dim=1), threshold)(state)

    def _next(self, state: State) -> Tensor:
        wholes = self._step - self.smalls
        # A new camera tells more than a sharper copy, so one is asked again only when none is left.
        again = state.cameras.gather(1, wholes.clamp(min=0)[:, None])[:, 0]
        choice = self.model.policy(state)
        going = state.mask[:, -1] & (wholes < self.smalls.clamp(max=self.keys.wholes))
        return torch.where(choice == STOP, again, choice).masked_fill(~going, STOP)
