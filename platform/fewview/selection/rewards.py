"""What a step of an episode earns (the paper's Eq. 7)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import torch
from torch import Tensor

from fewview.modeling.network import TaskNetwork, Tensors
from fewview.selection.rollout import State
from fewview_base.errors import InputError


class Rewarded(Protocol):
    """What selection needs of a task."""

    def loss(self, output: Tensor, targets: Tensors) -> Tensor: ...

    def rewards(self) -> dict[str, Callable[[Tensor, Tensors], Tensor]]: ...


@dataclass(frozen=True)
class Step:
    """B episodes that have just taken a camera. Outputs are computed only if the reward reads them."""

    task: Rewarded
    network: TaskNetwork
    state: State
    targets: Tensors
    views: int
    embedded: Tensor | None = None
    """The state's features as the network embeds them, if they are at hand."""

    @property
    def camera(self) -> Tensor:
        """[B] the camera just taken."""
        return self.state.cameras[:, -1]

    @cached_property
    def last(self) -> Tensor:
        """[B] whether the episode ends here: it has all its views, or no camera remains."""
        return ~self.state.remaining.any(dim=1) | (self.state.cameras.shape[1] == self.views)

    @cached_property
    def output(self) -> Tensor:
        """The task network's output with the new view."""
        return self._answer(self.state)

    @cached_property
    def output_before(self) -> Tensor:
        """The task network's output without it."""
        return self._answer(self.state.after(-1))

    def _answer(self, state: State) -> Tensor:
        if self.embedded is None:
            return self.network.answer(state.features, state.cameras, state.mask)
        embedded = self.embedded[:, : state.cameras.shape[1]]
        return self.network.answer_embedded(embedded, state.cameras, state.mask)


Reward = Callable[[Step], Tensor]


def earned(reward: Reward, step: Step) -> Tensor:
    paid = reward(step)
    if not isinstance(paid, Tensor) or paid.shape != step.camera.shape:
        raise InputError("A reward must return a tensor with one number for each episode")
    return paid.float()


def loss_delta(step: Step) -> Tensor:
    return step.task.loss(step.output_before, step.targets) - step.task.loss(step.output, step.targets)


def at_the_end(outcome: Callable[[Tensor, Tensors], Tensor]) -> Reward:
    def reward(step: Step) -> Tensor:
        if not step.last.any():
            return torch.zeros_like(step.last, dtype=torch.float32)
        return outcome(step.output, step.targets).to(step.last.device) * step.last

    return reward


def rewards_of(task: Rewarded) -> dict[str, Reward]:
    return {"loss_delta": loss_delta} | {name: at_the_end(pay) for name, pay in task.rewards().items()}
