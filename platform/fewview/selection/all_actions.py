"""All-action regression: the selector learns every camera's reward at once, and explores nothing.

Cached features tell what each camera would earn, so a state gives N targets where Q-learning gets one. The
target is the reward of an episode that ends with that camera, less the mean over the cameras.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewview.config.recipe import Recipe
from fewview.selection.candidates import AllViews, candidate_rewards, choice_metrics
from fewview.selection.learning import LearningBatch, Metrics
from fewview.selection.policies import Greedy
from fewview.selection.rewards import Reward, Rewarded
from fewview.selection.rollout import State, best_remaining, rollout

LONGEST_STATE = 8
"""Past this many views, or `views` if that is more, another camera changes too little to learn from."""


@dataclass(frozen=True)
class AllActions:
    task: Rewarded
    greedy: Greedy
    reward: Reward
    recipe: Recipe

    def selector_step(self, batch: LearningBatch) -> tuple[Tensor, Metrics]:
        """Each step learns from states of one length. Short ones come most often, as they do in use."""
        count, views = batch.available.shape[1], self.recipe.views
        longest = min(max(LONGEST_STATE, views - 1), len(self.recipe.cameras or range(count)) - 1)
        length = state_length(batch.step, views - 1, max(longest, 1))
        held = AllViews.of_source(self.greedy.network, batch.source, batch.rows, batch.available)
        state = held.state(batch.rows, batch.order[:, :length])
        return self._regress(batch, held, state, state.remaining)

    def joint_step(self, batch: LearningBatch) -> tuple[State, Tensor, Metrics]:
        """The policy's own episodes, with one more view at random.

        That view is the rival of the policy's last choice, so the selector goes on learning as the features
        change. It also keeps the network in practice on the cameras that the policy avoids.
        """
        views, preference = self.recipe.views, batch.uniform((batch.available.shape[1],))

        def policy(state: State) -> Tensor:
            on_policy = state.cameras.shape[1] < views
            return self.greedy(state) if on_policy else best_remaining(preference, state.remaining)

        episodes = rollout(policy, batch.source, batch.rows, batch.order[:, 0], batch.available, views + 1)
        held = AllViews.of_episodes(self.greedy.network, episodes)
        state = episodes.after(max(views - 1, 1))
        return episodes, self._regress(batch, held, state, state.remaining & held.known)[0], {}

    def _regress(
        self, batch: LearningBatch, held: AllViews, state: State, candidates: Tensor
    ) -> tuple[Tensor, Metrics]:
        rewards = candidate_rewards(self.task, self.reward, held, state, candidates, batch.targets)
        values = self.greedy.values(state)
        weights = candidates / candidates.sum(dim=1, keepdim=True).clamp(min=1)
        errors = torch.where(candidates, values - rewards, 0)
        errors = errors - (errors * weights).sum(dim=1, keepdim=True)
        loss = (errors.square() * weights).sum(dim=1).mean()
        return loss, choice_metrics(rewards, values.detach(), candidates)


def state_length(step: int, usual: int, longest: int) -> int:
    """A length that is random, but the same on every worker. Those past `usual` grow rarer by the square."""
    lengths = np.arange(1, longest + 1)
    weights = np.minimum(max(usual, 1) / lengths, 1) ** 2
    return int(np.random.default_rng(step).choice(lengths, p=weights / weights.sum()))
