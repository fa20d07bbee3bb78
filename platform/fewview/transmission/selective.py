"""`selective`: the server asks for one small view at a time, then for whole ones, until it is sure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewview.config.transmit import TransmitKeys
from fewview.runs.models import Model
from fewview.selection.rollout import STOP, State, rollout

Fetch = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Gives the features [M, D] for episodes [M], their cameras [M], and whether each view is whole [M]."""


def goes_on(confidence: Any, next_is_whole: Any, keys: TransmitKeys) -> Any:
    """For arrays and tensors alike."""
    return (confidence < keys.sure) & (~next_is_whole | (confidence < keys.unsure))


@dataclass
class Dialogue:
    """B episodes. It is both the policy and the view source of their rollout."""

    model: Model
    keys: TransmitKeys
    views: int
    available: Tensor
    """[B, N]"""
    fetch: Fetch

    def __post_init__(self) -> None:
        self.smalls = self.available.sum(dim=1).clamp(max=self.views)
        self._step = 0

    @torch.no_grad()
    def play(self, first: Tensor) -> State:
        episodes, self._step = torch.arange(len(first)).to(first), 0
        return rollout(self, self, episodes, first, self.available, self.views + self.keys.wholes)

    @torch.no_grad()
    def belief(self, state: State) -> Tensor:
        """[B, classes]. The noise of a mean falls with the root of the count, so logits are scaled by it."""
        logits = self.model.network.answer(state.features, state.cameras, state.mask)
        return (logits * state.mask.sum(dim=1, keepdim=True).sqrt()).softmax(dim=1)

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        self._step += 1
        return self.fetch(rows, cameras, self._step > self.smalls[rows])

    def __call__(self, state: State) -> Tensor:
        wholes = self._step - self.smalls
        # A new camera tells more than a sharper copy, so one is asked again only when none is left.
        again = state.cameras.gather(1, wholes.clamp(min=0)[:, None])[:, 0]
        choice = self.model.policy(state)
        going = state.mask[:, -1] & (wholes < self.smalls.clamp(max=self.keys.wholes))
        going &= goes_on(self.belief(state).amax(dim=1), wholes >= 0, self.keys)
        return torch.where(choice == STOP, again, choice).masked_fill(~going, STOP)
