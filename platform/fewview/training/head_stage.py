"""The end of the task stage: the aggregator and classifier learn on, from every view's cached features."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from fewview.config.common import HEAD
from fewview.evaluation.scoring import Features
from fewview.evaluation.statistics import Estimate
from fewview.modeling.network import TaskNetwork
from fewview.runs.context import RunContext
from fewview.runs.models import Model
from fewview.selection.learning import Metrics
from fewview.selection.rollout import ViewSource, spread
from fewview.training.batches import Batch
from fewview.training.groups import grouped_loss
from fewview.training.stages import Stage


class HeadStage(Stage):
    """The backbone is fixed, so an epoch on all views costs less than the task stage's on a few."""

    name = HEAD
    lr_key = "head_lr_factor"

    def __init__(
        self, context: RunContext, rows: np.ndarray, network: TaskNetwork, source: ViewSource, held: Features
    ) -> None:
        """`source` has the features of the training split, and `held` those of the validation split."""
        super().__init__(context, rows)
        self.head = nn.ModuleList(network.head_modules())
        self.model, self.source, self.held = Model(network, None), source, held

    def parameter_groups(self) -> list[dict[str, Any]]:
        recipe, trained = self.recipe, [part for part in self.head.parameters() if part.requires_grad]
        lr = recipe.lr * recipe.head_lr_factor
        return [{"params": trained, "lr": lr, "weight_decay": recipe.weight_decay}]

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Metrics]:
        rows, cameras, mask = map(self.device.tensor, (batch.rows, batch.cameras, batch.mask))
        features = spread(self.source.features(rows[mask.nonzero()[:, 0]], cameras[mask]), mask)
        task, network, targets = self.context.task, self.model.network, self.device.tensors(batch.targets)
        views, sizes = (features, cameras, mask), self.recipe.view_groups
        loss = grouped_loss(task, network, views, targets, sizes, distil=True).mean()
        return loss, {"task_loss": loss.detach()}

    def validate(self, final: bool) -> Estimate:
        return self._score(self.model, self.held)

    def validate_start(self) -> Estimate:
        return self.validate(final=False)
