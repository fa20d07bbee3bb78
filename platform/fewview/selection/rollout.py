"""One batched rollout, for training, evaluation and prediction alike."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor
from torch.nn import functional

STOP = -1
End = TypeVar("End")


@dataclass(frozen=True)
class State:
    """What B episodes have seen after V steps (the paper's Eq. 6)."""

    rows: Tensor
    """[B] the samples, as the view source numbers them."""
    available: Tensor
    """[B, N] the cameras that work and are not shut off."""
    cameras: Tensor
    """[B, V] the cameras taken, in order; 0 where `mask` is False."""
    mask: Tensor
    """[B, V] False for the steps after an episode stopped."""
    features: Tensor
    """[B, V, *F]"""

    @property
    def remaining(self) -> Tensor:
        """[B, N] the cameras that may be taken next."""
        taken = functional.one_hot(self.cameras, self.available.shape[1]).bool() & self.mask[..., None]
        return self.available & ~taken.any(dim=1) & self.mask[:, -1:]

    def after(self, steps: int) -> "State":
        """The state as it was after this many steps."""
        seen = (part[:, :steps] for part in (self.cameras, self.mask, self.features))
        return State(self.rows, self.available, *seen)

    def taking(self, choice: Tensor, features: Tensor) -> "State":
        """The next state, given the features of the episodes whose `choice` [B] is not STOP."""
        going = choice != STOP
        return State(
            self.rows,
            self.available,
            torch.cat([self.cameras, choice.clamp(min=0)[:, None]], dim=1),
            torch.cat([self.mask, going[:, None]], dim=1),
            torch.cat([self.features, spread(features, going)[:, None]], dim=1),
        )


Policy = Callable[[State], Tensor]
"""Names each episode's next camera [B], or STOP."""


class ViewSource(Protocol):
    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        """[M, *F] for M (row, camera) pairs."""


def spread(features: Tensor, mask: Tensor) -> Tensor:
    """Features [M, *F] at the M places where `mask` is True, and zeros at the others."""
    if len(features) == mask.numel():
        return features.unflatten(0, mask.shape)
    return features.new_zeros(*mask.shape, *features.shape[1:]).index_put((mask,), features)


def best_remaining(scores: Tensor, remaining: Tensor) -> Tensor:
    """The remaining camera with the highest score [B, N], or STOP where none remains."""
    choice = scores.float().masked_fill(~remaining, -torch.inf).argmax(dim=1)
    return choice.masked_fill(~remaining.any(dim=1), STOP)


Steps = Generator[tuple[Tensor, Tensor], Tensor, State]
"""Episodes under way. They yield the (rows, cameras) that they need, and are sent the features of those."""


def steps(policy: Policy, rows: Tensor, first: Tensor, available: Tensor, views: int) -> Steps:
    """From the cameras `first` [B], take up to `views` views. A pipeline interleaves several of these."""
    going = torch.ones_like(first, dtype=torch.bool)
    state = State(rows, available, first[:, None], going[:, None], (yield rows, first)[:, None])
    for _ in range(views - 1):
        choice = policy(state)
        going = choice != STOP
        if not going.any():
            break
        state = state.taking(choice, (yield rows[going], choice[going]))
    return state


def restarting(start: Callable[[], Steps | None]) -> Generator[tuple[Tensor, Tensor], Any, State | None]:
    """Episodes that survive camera failures. Send None for a failure, and `start` is called again.

    `start` must leave the failed cameras out, and gives None when no camera is left. The answer is then the
    one that a sample would have got with those cameras shut off.
    """
    while episodes := start():
        wanted = next(episodes)
        while (features := (yield wanted)) is not None:
            try:
                wanted = episodes.send(features)
            except StopIteration as end:
                return end.value
    return None


def play(episodes: Generator[tuple[Tensor, Tensor], Any, End], fetch: Callable[[Tensor, Tensor], Any]) -> End:
    """Run episodes to their end, answering each request for (rows, cameras) with `fetch`."""
    features = None
    while True:
        try:
            wanted = episodes.send(features)
        except StopIteration as end:
            return end.value
        features = fetch(*wanted)


def rollout(
    policy: Policy, source: ViewSource, rows: Tensor, first: Tensor, available: Tensor, views: int
) -> State:
    """Play `steps` to their end. Only the views that are taken are asked of `source`."""
    return play(steps(policy, rows, first, available, views), source.features)
