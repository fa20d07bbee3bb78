"""A model made ready to predict: the steps that the pipeline runs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewview.prediction.samples import Sample, fitted
from fewview.runs.features import PIXELS_AT_ONCE
from fewview.runs.models import Model
from fewview.runtime.device import Device
from fewview.selection.fixed_choice import FixedChoice, preferences
from fewview.selection.policies import StopWhenConfident, StopWhenLittleGain
from fewview.selection.rollout import Policy, State, Steps, best_remaining, spread, steps
from fewview.tasks.base import Prediction, Task
from fewview.tasks.inputs import Arrays, stack_views


@dataclass(frozen=True)
class Strategy:
    """How views are chosen and answers are read."""

    order: Sequence[int]
    """The cameras in use. An episode starts from the first one that works."""
    views: int | None
    """The most that a sample gets; None takes all of them at once, without the selector."""
    threshold: float
    confidence: float | None = None
    """Stop before `views` once the answer is surer than this."""
    fixed_choice: Sequence[Sequence[int]] | None = None
    """In place of the selector: lists of a first camera and those that follow it."""


class Engine:
    """`model` is one from `for_prediction`. `batch` is how many views its network takes at once."""

    def __init__(
        self, task: Task, model: Model, device: Device, strategy: Strategy, batch: int | None = None
    ) -> None:
        self.task, self.network, self.device, self.strategy = task, model.network, device, strategy
        self.batch = batch or max(1, PIXELS_AT_ONCE[device.where.type] // math.prod(task.manifest.size))
        preference = np.zeros(task.manifest.camera_count, np.float32)
        preference[list(strategy.order)] = -np.arange(len(strategy.order))
        self.preference = device.tensor(preference)
        table = preferences(strategy.fixed_choice or (), strategy.order, len(preference))
        self.policy: Policy = FixedChoice(device.tensor(table))
        if model.selector and strategy.fixed_choice is None:
            self.policy = model.policy
        if strategy.confidence is not None and task.predicts_gain:
            self.policy = StopWhenLittleGain(model.policy, strategy.confidence)
        elif strategy.confidence is not None:
            self.policy = StopWhenConfident(self.policy, self._confidence, strategy.confidence)

    def _confidence(self, state: State) -> Tensor:
        assert self.task.confidence
        return self.task.confidence(self.network.answer(state.features, state.cameras, state.mask))

    @contextmanager
    def mode(self) -> Iterator[None]:
        with torch.no_grad(), self.device.autocast():
            yield

    def usable(self, sample: Sample) -> list[int]:
        return [
            camera for camera in self.strategy.order if sample.cameras is None or camera in sample.cameras
        ]

    def read(self, sample: Sample, camera: int) -> Arrays:
        return self.task.inputs.view(fitted(sample.capture(camera), camera, self.task.manifest), camera)

    def encode(self, views: list[Arrays], cameras: list[int]) -> Tensor:
        tensors = self.device.tensors(stack_views(views))
        return self.network.encode(tensors, self.device.tensor(np.array(cameras))).to(self.device.dtype)

    def start(self, cameras: list[list[int]]) -> Steps:
        """The episodes of samples that have these cameras."""
        flags = np.zeros((len(cameras), len(self.preference)), bool)
        for row, usable in enumerate(cameras):
            flags[row, usable] = True
        available = self.device.tensor(flags)
        rows = torch.arange(len(cameras), device=available.device)
        if self.strategy.views is None:
            return _every_view(rows, available)
        first = best_remaining(self.preference.expand(len(rows), -1), available)
        return steps(self.policy, rows, first, available, self.strategy.views)

    def answer(self, state: State) -> list[Prediction]:
        output = self.network.answer(state.features, state.cameras, state.mask)
        return self.task.decode(output, self.strategy.threshold)


def _every_view(rows: Tensor, available: Tensor) -> Steps:
    """With nothing to choose, no view has to wait for another."""
    shown = available.any(dim=0).nonzero()[:, 0]
    mask, cameras = available[:, shown], shown.expand(len(rows), -1)
    seen = yield mask.nonzero()[:, 0], cameras[mask]
    return State(rows, available, cameras * mask, mask, spread(seen, mask))
