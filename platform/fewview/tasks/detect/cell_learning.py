"""Teaching the cell selector: with a camera added, the detector's loss in each cell is regressed directly.

One frame then gives thousands of targets, where a reward gives one number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewview.modeling.cell_selector import CellSelector
from fewview.modeling.network import TaskNetwork
from fewview.modeling.sight_lines import HEAD_METRES, WAIST_METRES, SightLines
from fewview.selection.candidates import choice_metrics
from fewview.selection.learning import LearningBatch, Metrics
from fewview.selection.policies import EpsilonGreedy, Greedy
from fewview.selection.rollout import State, rollout, spread
from fewview.tasks.detect.heat_maps import HEAT
from fewview.tasks.detect.losses import cell_losses
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import at_height, in_frame, project
from fewview_render.camera import Camera

CELL_METRES = 0.3
CANDIDATES = 3  # Each one costs a pass of the detector's head.
CONTRAST_WEIGHT, HEAT_WEIGHT = 4.0, 0.25
JOINT_EXPLORATION = 0.25


def cell_selector(cameras: Sequence[Camera], grid: Ground, channels: int) -> CellSelector:
    """For a detector whose features have these channels on this grid."""
    stride = max(round(CELL_METRES / grid.cell), 1)
    coarse = replace(grid, cell=stride * grid.cell)
    centres = coarse.centres()
    body = np.stack([at_height(centres, z) for z in (0, WAIST_METRES, HEAD_METRES)])
    shown = np.stack([in_frame(camera, project(camera, body)) for camera in cameras])
    lines = SightLines(np.stack([camera.position for camera in cameras]), centres, coarse.cell)
    return CellSelector(channels, stride, lines, torch.from_numpy(shown))


@dataclass(frozen=True)
class CellRegression:
    greedy: Greedy
    views: int

    def selector_step(self, batch: LearningBatch) -> tuple[Tensor, Metrics]:
        """Each episode is one random state. Its candidates are the cameras that follow in its order."""
        state, places = _random_state(batch), batch.order.argsort(dim=1)
        seen = state.mask.sum(dim=1, keepdim=True)
        taught = batch.available & (places >= seen - 1) & (places < seen + CANDIDATES)
        losses = _losses_with(self.greedy.network, state, batch.available if batch.probed else taught, batch)
        loss, totals = self._loss(state, losses, taught, batch)
        if not batch.probed:
            return loss, {}
        remaining = batch.available & (places >= seen)
        return loss, choice_metrics(-losses.sum(dim=(2, 3)), -totals, remaining)

    def joint_step(self, batch: LearningBatch) -> tuple[State, Tensor, Metrics]:
        """Only the cameras that were taken have features, so only those have targets."""
        policy, count = EpsilonGreedy(self.greedy, JOINT_EXPLORATION, batch.draws), batch.order.shape[1]
        episodes = rollout(policy, batch.source, batch.rows, batch.order[:, 0], batch.available, self.views)
        prefixes = [episodes.after(seen + 1) for seen in range(episodes.cameras.shape[1])]
        with torch.no_grad():
            outputs = [
                self.greedy.network.answer(each.features, each.cameras, each.mask) for each in prefixes
            ]
            found = torch.stack([cell_losses(output, batch.targets["maps"]) for output in outputs], dim=1)
        taken = functional.one_hot(episodes.cameras, count) * episodes.mask[..., None]
        steps = []
        for last, state in enumerate(prefixes):
            # The last camera stands for the loss as it is, and the one after it for the choice that was made.
            known = taken[:, last : last + 2].float()
            losses = (known[..., None, None] * found[:, last : last + 2, None]).sum(dim=1)
            steps.append(self._loss(state, losses, known.any(dim=1), batch)[0])
        return episodes, torch.stack(steps).mean(), {}

    def _loss(
        self, state: State, losses: Tensor, taught: Tensor, batch: LearningBatch
    ) -> tuple[Tensor, Tensor]:
        """The loss of predicting the maps [B, N, H, W] of the `taught` cameras, and the predicted totals."""
        selector = cast(CellSelector, self.greedy.selector)
        with torch.autocast(losses.device.type, enabled=False):
            heat, predicted = selector.maps(state.features.detach(), state.cameras, state.mask)
            sums = functional.avg_pool2d(losses, selector.stride, ceil_mode=True, divisor_override=1)
            # Where exactly an error falls is chance, so the target is blurred.
            target = functional.avg_pool2d(sums, 3, stride=1, padding=1)
            poisson = functional.poisson_nll_loss(predicted, target, reduction="none")
            # A choice hangs on how the loss is shared among the cameras, so that part of it counts more.
            shares = predicted.masked_fill(~taught[..., None, None], -1e4).log_softmax(dim=1)
            errors = (poisson - CONTRAST_WEIGHT * target * shares).sum(dim=(2, 3))
            people = selector.coarse(batch.targets["maps"][:, HEAT, None])[:, 0]
            misread = functional.binary_cross_entropy_with_logits(heat, people, reduction="none")
        loss = (errors * taught).sum(dim=1) / taught.sum(dim=1).clamp(min=1)
        return (loss + HEAT_WEIGHT * misread.sum(dim=(1, 2))).mean(), predicted.detach().exp().sum(dim=(2, 3))


def _random_state(batch: LearningBatch) -> State:
    """Of any length that leaves a choice. Short ones are the most common, as they are in use."""
    choices = (batch.available.sum(dim=1) - 1).clamp(min=1)
    lengths = 1 + (batch.uniform(()).square() * choices).long()
    mask = torch.arange(int(lengths.max()), device=lengths.device) < lengths[:, None]
    cameras = batch.order[:, : mask.shape[1]] * mask
    features = batch.source.features(batch.rows[mask.nonzero()[:, 0]], cameras[mask])
    return State(batch.rows, batch.available, cameras, mask, spread(features, mask))


@torch.no_grad()
def _losses_with(network: TaskNetwork, state: State, tried: Tensor, batch: LearningBatch) -> Tensor:
    """[B, N, H, W]: each cell's loss with each `tried` camera added, and zeros for the others."""
    maps, rows = batch.targets["maps"], batch.rows.tolist()

    @cache  # The episodes on one frame meet the same sets of cameras.
    def of_set(episode: int, cameras: frozenset[int]) -> Tensor:
        taken = torch.tensor(sorted(cameras)).to(batch.rows)
        features = batch.source.features(batch.rows[episode].expand(len(taken)), taken)
        output = network.answer(features[None], taken[None], taken[None] >= 0)
        return cell_losses(output, maps[episode, None])[0]

    losses = maps.new_zeros(*tried.shape, *maps.shape[2:])
    for episode, camera in tried.nonzero().tolist():
        seen = state.cameras[episode, state.mask[episode]].tolist()
        losses[episode, camera] = of_set(rows.index(rows[episode]), frozenset([*seen, camera]))
    return losses
