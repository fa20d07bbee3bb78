"""What each camera would earn if it were taken next, and how far a choice falls short of the best."""

import torch
from torch import Tensor

from fewview.selection.learning import Metrics

SAME_REWARD = 1e-3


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
