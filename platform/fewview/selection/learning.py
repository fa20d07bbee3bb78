"""What the selector and joint stages ask of a learning rule. The key `learning` names the rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from fewview.config.recipe import Recipe
from fewview.modeling.network import Tensors
from fewview.selection.policies import Greedy
from fewview.selection.rewards import Reward, Rewarded
from fewview.selection.rollout import State, ViewSource

Metrics = dict[str, Tensor | float]


@dataclass(frozen=True)
class LearningBatch:
    """One worker's B episodes, before they are played. Its random numbers do not depend on the worker."""

    rows: Tensor
    available: Tensor
    """[B, N]"""
    order: Tensor
    """[B, N] the cameras in a random order, with the available ones first. The first is the initial view."""
    targets: Tensors
    source: ViewSource
    draws: Tensor
    """[B, T - 1, 1 + N] uniform numbers for exploration."""
    uniform: Callable[[tuple[int, ...]], Tensor]
    """Gives further uniform numbers [B, *shape], new ones at each call."""
    step: int
    progress: float
    """The share of the stage that is done."""
    probed: bool
    """Whether to add the metrics that are too costly for every step."""


class LearningRule(Protocol):
    def selector_step(self, batch: LearningBatch) -> tuple[Tensor, Metrics]:
        """The selector's mean loss. The network is fixed, and the source holds every camera's features."""

    def joint_step(self, batch: LearningBatch) -> tuple[State, Tensor, Metrics]:
        """The episodes that the task network learns from, and the selector's mean loss.

        The source runs the network with gradients. Ask it only through one `rollout` from the initial views.
        """


RuleClass = Callable[[Rewarded, Greedy, Reward, Recipe], LearningRule]
