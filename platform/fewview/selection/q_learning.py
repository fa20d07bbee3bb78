"""Q-learning on finished episodes (the paper's Eq. 8 and 9)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewview.config.recipe import Recipe
from fewview.modeling.network import Tensors
from fewview.selection.candidates import AllViews, candidate_rewards, choice_metrics
from fewview.selection.learning import LearningBatch, Metrics
from fewview.selection.policies import EpsilonGreedy, Greedy, epsilon_at
from fewview.selection.rewards import Reward, Rewarded, Step, earned
from fewview.selection.rollout import State, ViewSource, rollout


@dataclass(frozen=True)
class QLearning:
    task: Rewarded
    greedy: Greedy
    reward: Reward
    recipe: Recipe

    def selector_step(self, batch: LearningBatch) -> tuple[Tensor, Metrics]:
        episodes, loss, metrics = self.joint_step(batch)
        if batch.probed:
            metrics |= self.probe(episodes, batch.targets, batch.source)
        return loss, metrics

    def joint_step(self, batch: LearningBatch) -> tuple[State, Tensor, Metrics]:
        epsilon = epsilon_at(self.recipe.epsilon, batch.progress)
        policy, first = EpsilonGreedy(self.greedy, epsilon, batch.draws), batch.order[:, 0]
        episodes = rollout(policy, batch.source, batch.rows, first, batch.available, self.recipe.views)
        loss, reward = (part.mean() for part in self.loss(episodes, batch.targets))
        return episodes, loss, {"reward": reward, "epsilon": epsilon}

    def loss(self, episodes: State, targets: Tensors) -> tuple[Tensor, Tensor]:
        """Each episode's summed squared TD error [B], and the reward that it earned [B]."""
        steps = episodes.cameras.shape[1]
        values = [self.greedy.values(episodes.after(seen)) for seen in range(1, max(steps, 2))]
        loss = 0 * values[0].sum(dim=1)  # workers whose episodes had no choice still share their gradients
        total = torch.zeros_like(loss)
        for seen in range(1, steps):
            with torch.no_grad():
                after = episodes.after(seen + 1)
                step = Step(self.task, self.greedy.network, after, targets, self.recipe.views)
                target = reward = earned(self.reward, step)
                if seen + 1 < steps:
                    best = values[seen].masked_fill(~step.state.remaining, -torch.inf).amax(dim=1)
                    target = reward + self.recipe.gamma * best.masked_fill(step.last, 0)
            taken = values[seen - 1].gather(1, step.camera[:, None])[:, 0]
            loss = loss + (taken - target).square() * episodes.mask[:, seen]
            total += reward * episodes.mask[:, seen]
        return loss, total

    @torch.no_grad()
    def probe(self, episodes: State, targets: Tensors, source: ViewSource) -> Metrics:
        """Try every camera in place of the last choice."""
        state = episodes.after(max(episodes.cameras.shape[1] - 1, 1))
        held = AllViews.of_source(self.greedy.network, source, state.rows, state.available)
        rewards = candidate_rewards(self.task, self.reward, held, state, state.remaining, targets)
        return choice_metrics(rewards, self.greedy.values(state), state.remaining)
