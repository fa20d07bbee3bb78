"""What each camera would earn if it were taken next, and how far a choice falls short of the best."""

import torch
from torch import Tensor

from fewview.modeling.network import TaskNetwork, Tensors
from fewview.selection.learning import Metrics
from fewview.selection.rewards import Reward, Rewarded, Step, earned
from fewview.selection.rollout import State, ViewSource, spread

SAME_REWARD = 1e-3
VALUES_AT_ONCE = 1 << 21


class AllViews:
    """The features that are known of B episodes' samples, by camera. Episodes on one sample share them."""

    @torch.no_grad()
    def __init__(self, network: TaskNetwork, features: Tensor, sample: Tensor, known: Tensor) -> None:
        """`features` [R, N, *F] are zero where `known` [B, N] is False; `sample` [B] indexes them."""
        self.network, self.features, self.sample, self.known = network, features, sample, known
        cameras = torch.arange(known.shape[1], device=known.device).expand(len(features), -1)
        self.embedded = network.embed(features, cameras)

    @classmethod
    def of_source(cls, network: TaskNetwork, source: ViewSource, rows: Tensor, known: Tensor) -> "AllViews":
        distinct, sample = rows.unique(return_inverse=True)
        there = known.new_zeros(len(distinct), known.shape[1]).index_put((sample,), known)
        index, cameras = there.nonzero(as_tuple=True)
        return cls(network, spread(source.features(distinct[index], cameras), there), sample, known)

    @classmethod
    def of_episodes(cls, network: TaskNetwork, episodes: State) -> "AllViews":
        place = episodes.mask.nonzero(as_tuple=True)[0], episodes.cameras[episodes.mask]
        seen, known = episodes.features.detach()[episodes.mask], torch.zeros_like(episodes.available)
        features = seen.new_zeros(*known.shape, *seen.shape[1:])
        features[place], known[place] = seen, True
        return cls(network, features, torch.arange(len(known), device=known.device), known)

    def state(self, rows: Tensor, cameras: Tensor) -> State:
        """The episodes when they have taken those of the `cameras` [B, V] that are known."""
        features = self.features[self.sample[:, None], cameras]
        return State(rows, self.known, cameras, self.known.gather(1, cameras), features)


@torch.no_grad()
def candidate_rewards(
    task: Rewarded, reward: Reward, held: AllViews, state: State, candidates: Tensor, targets: Tensors
) -> Tensor:
    """[B, N] what each episode would earn if it ended with each of its `candidates`; 0 for other cameras."""
    rewards, views = torch.zeros(candidates.shape, device=candidates.device), state.cameras.shape[1] + 1
    at_once = max(1, VALUES_AT_ONCE // (views * held.features[0, 0].numel()))
    for pairs in candidates.nonzero().split(at_once) if candidates.any() else ():
        episode, camera = pairs.unbind(dim=1)
        cameras = torch.cat([state.cameras[episode], camera[:, None]], dim=1)
        place, mask = (held.sample[episode, None], cameras), torch.ones_like(cameras, dtype=torch.bool)
        after = State(state.rows[episode], state.available[episode], cameras, mask, held.features[place])
        own = {name: values[episode] for name, values in targets.items()}
        embedded = after.features if held.embedded is held.features else held.embedded[place]
        rewards[episode, camera] = earned(reward, Step(task, held.network, after, own, views, embedded))
    return rewards


def choice_metrics(rewards: Tensor, values: Tensor, remaining: Tensor) -> Metrics:
    """Of states with every camera's reward and value [B, N].

    `regret` is the best camera's reward less that of the camera with the highest value. `informative` is the
    share of states in which the choice matters; where it never does, nothing can be learnt.
    """
    choosing = remaining.any(dim=1)
    highest = rewards.masked_fill(~remaining, -torch.inf).amax(dim=1)
    lowest = rewards.masked_fill(~remaining, torch.inf).amin(dim=1)
    taken = rewards.gather(1, values.masked_fill(~remaining, -torch.inf).argmax(dim=1, keepdim=True))[:, 0]
    return {
        "informative": (highest - lowest > SAME_REWARD).float().mean(),
        "regret": torch.where(choosing, highest - taken, 0).sum() / choosing.sum().clamp(min=1),
    }
