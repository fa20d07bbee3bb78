"""Q-learning on finished episodes (the paper's Eq. 8 and 9)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewview.modeling.network import Tensors
from fewview.selection.policies import Greedy
from fewview.selection.rewards import Reward, Rewarded, Step
from fewview.selection.rollout import STOP, State, ViewSource
from fewview_base.errors import InputError

SAME_REWARD = 1e-3


@dataclass(frozen=True)
class QLearning:
    task: Rewarded
    greedy: Greedy
    reward: Reward
    views: int
    gamma: float

    def loss(self, episodes: State, targets: Tensors) -> tuple[Tensor, Tensor]:
        """Each episode's summed squared TD error [B], and the reward that it earned [B]."""
        steps = episodes.cameras.shape[1]
        values = [self.greedy.values(episodes.after(seen)) for seen in range(1, max(steps, 2))]
        loss = 0 * values[0].sum(dim=1)  # workers whose episodes had no choice still share their gradients
        earned = torch.zeros_like(loss)
        for seen in range(1, steps):
            with torch.no_grad():
                step = self._step(episodes.after(seen + 1), targets)
                target = reward = self._reward(step)
                if seen + 1 < steps:
                    best = values[seen].masked_fill(~step.state.remaining, -torch.inf).amax(dim=1)
                    target = reward + self.gamma * best.masked_fill(step.last, 0)
            taken = values[seen - 1].gather(1, step.camera[:, None])[:, 0]
            loss = loss + (taken - target).square() * episodes.mask[:, seen]
            earned += reward * episodes.mask[:, seen]
        return loss, earned

    @torch.no_grad()
    def informative(self, episodes: State, targets: Tensors, source: ViewSource) -> Tensor:
        """[B] whether the last choice matters to the reward. Where it never does, nothing can be learnt."""
        state = episodes.after(max(episodes.cameras.shape[1] - 1, 1))
        remaining = state.remaining
        rewards = torch.zeros(remaining.shape, device=remaining.device)
        for camera in remaining.any(dim=0).nonzero()[:, 0]:
            going = remaining[:, camera]
            choice = torch.where(going, camera, STOP)
            after = state.taking(choice, source.features(state.rows[going], choice[going]))
            rewards[:, camera] = self._reward(self._step(after, targets))
        highest = rewards.masked_fill(~remaining, -torch.inf).amax(dim=1)
        return highest - rewards.masked_fill(~remaining, torch.inf).amin(dim=1) > SAME_REWARD

    def _step(self, state: State, targets: Tensors) -> Step:
        return Step(self.task, self.greedy.network, state, targets, self.views)

    def _reward(self, step: Step) -> Tensor:
        reward = self.reward(step)
        if not isinstance(reward, Tensor) or reward.shape != step.camera.shape:
            raise InputError("A reward must return a tensor with one number for each episode")
        return reward.float()
