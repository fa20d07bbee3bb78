"""The learnt policy, exploration around it, and stopping it early."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fewview.config.common import Epsilon
from fewview.modeling.network import TaskNetwork
from fewview.modeling.selectors import NetworkSelector
from fewview.selection.rollout import STOP, Policy, State, best_remaining

SMALLEST_EPSILON = 1e-3  # an exponential can neither leave nor reach zero


@dataclass(frozen=True)
class Greedy:
    """Takes the camera of the highest value."""

    selector: nn.Module
    network: TaskNetwork

    def values(self, state: State) -> Tensor:
        """Q [B, N]. No gradient reaches the task network, and bfloat16 would blur close values."""
        with torch.autocast(state.rows.device.type, enabled=False):
            if isinstance(self.selector, NetworkSelector):
                return self.selector(self.network, state.features.detach(), state.cameras, state.mask)
            seen = self.network.observe(state.features.detach().flatten(0, 1)).float()
            return self.selector(seen.unflatten(0, state.cameras.shape), state.cameras, state.mask)

    @torch.no_grad()
    def __call__(self, state: State) -> Tensor:
        return best_remaining(self.values(state), state.remaining)


@dataclass(frozen=True)
class EpsilonGreedy:
    """The random draws come with the batch, so that an episode is the same on any worker."""

    policy: Policy
    epsilon: float
    draws: Tensor
    """[B, T - 1, 1 + N] uniform numbers: whether to explore, then a random score for each camera."""

    def __call__(self, state: State) -> Tensor:
        draws = self.draws[:, state.cameras.shape[1] - 1]
        at_random = best_remaining(draws[:, 1:], state.remaining)
        return torch.where(draws[:, 0] < self.epsilon, at_random, self.policy(state))


@dataclass(frozen=True)
class Stopping:
    """An adaptive episode ends once its answer's confidence is above this one, or with this many views."""

    confidence: float
    most_views: int


def confidence_from_gains(gains: Tensor, remaining: Tensor) -> Tensor:
    """[B] the chance that the best camera mends no error, if it mends a Poisson number with this mean."""
    return (-gains.masked_fill(~remaining, 0).amax(dim=1).clamp(min=0)).exp()


@dataclass(frozen=True)
class StopWhenLittleGain:
    """For a selector whose values are gains: takes the best camera, unless it is likely to change nothing."""

    greedy: Greedy
    threshold: float

    def __call__(self, state: State) -> Tensor:
        gains, remaining = self.greedy.values(state), state.remaining
        enough = confidence_from_gains(gains, remaining) > self.threshold
        return best_remaining(gains, remaining).masked_fill(enough, STOP)


@dataclass(frozen=True)
class StopWhenConfident:
    """Follows a policy, and stops the episodes whose confidence [B] is above their threshold."""

    policy: Policy
    confidence: Callable[[State], Tensor]
    threshold: float | Tensor

    def __call__(self, state: State) -> Tensor:
        return self.policy(state).masked_fill(self.confidence(state) > self.threshold, STOP)


def epsilon_at(epsilon: Epsilon, progress: float) -> float:
    """The probability of exploring when this share of a stage is done."""
    if epsilon.shape == "exponential":
        start, end = max(epsilon.start, SMALLEST_EPSILON), max(epsilon.end, SMALLEST_EPSILON)
        return float(start * (end / start) ** progress)
    way = progress if epsilon.shape == "linear" else (1 - math.cos(math.pi * progress)) / 2
    return epsilon.start + (epsilon.end - epsilon.start) * way
