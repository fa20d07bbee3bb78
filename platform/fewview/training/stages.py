"""The three stages. Each one's `forward` is a whole step, so that DDP sees it as a single call."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor, nn

from fewview.evaluation.scoring import Features, Scorer
from fewview.evaluation.statistics import Estimate, estimate
from fewview.modeling.network import TaskNetwork
from fewview.runs.cache import FeatureCache, network_key
from fewview.runs.context import RunContext
from fewview.runs.features import Encoder
from fewview.runs.models import Model
from fewview.selection.learning import LearningBatch, LearningRule, Metrics
from fewview.selection.rollout import ViewSource
from fewview.training.batches import Batch, Batches
from fewview.training.learner import Learner

PROBED_STEPS = 4


class Stage(nn.Module, ABC):
    """Its submodules are what it trains, and what is saved as its output."""

    name: str
    lr_key = "lr"

    def __init__(
        self, context: RunContext, rows: np.ndarray, epochs: int | None = None, batches: Batches | None = None
    ) -> None:
        super().__init__()
        self.context, self.recipe, self.device = context, context.recipe, context.device
        self.epochs = epochs or self.recipe.epochs_of(self.name)
        self.batches = batches or Batches(
            self.name,
            self.recipe,
            context.samples,
            rows,
            context.workers.rank,
            context.workers.size,
        )

    @abstractmethod
    def parameter_groups(self) -> list[dict[str, Any]]:
        """For the optimiser, each with its peak learning rate."""

    @abstractmethod
    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Metrics]:
        """The mean loss, and what to log. `progress` is the share of the stage that is done."""

    @abstractmethod
    def validate(self, final: bool) -> Estimate:
        """`final` says that the stage's last epoch is done."""

    def validate_start(self) -> Estimate | None:
        """The score of the starting weights, where they could be better than the trained ones."""
        return None

    def _validation_features(self, network: TaskNetwork, final: bool) -> Features:
        """Those of a stage's final weights are cached, since what follows the stage needs them again."""
        samples, recipe = self.context.samples, self.recipe
        encoder = Encoder(network, samples, self.device)
        if not final:
            return encoder
        return FeatureCache(
            encoder, samples.split("validation"), network_key(network, recipe), recipe.cache_gb
        )

    def _score(self, model: Model, features: Features) -> Estimate:
        """On validation: with the selector from every initial view, or without one on all views."""
        task, rows = self.context.task, self.context.samples.split("validation")
        scorer = Scorer(task, features, rows, self.context.workers)
        scores = scorer.play(model.policy, self.recipe.views) if model.selector else scorer.all_views()
        return estimate(task, scores.per_sample[:, scores.best_threshold(task)], sampling=scorer.sampling)


class TaskStage(Stage):
    """The task network alone, on all views or on random ones."""

    name = "task"

    def __init__(self, context: RunContext, rows: np.ndarray, network: TaskNetwork) -> None:
        super().__init__(context, rows)
        self.network = network
        self.learner = Learner(network, context.task, context.samples, context.device)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return self.learner.parameter_groups(1)

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Metrics]:
        rows, cameras, mask = map(self.device.tensor, (batch.rows, batch.cameras, batch.mask))
        self.learner.begin(batch)
        step, sample = mask.T.nonzero(as_tuple=True)
        seen = self.learner.features(rows[sample], cameras[sample, step])
        features = seen.new_zeros(*mask.shape, *seen.shape[1:]).index_put((sample, step), seen)
        return self.learner.loss(features, cameras, mask, self.recipe.view_groups)

    def validate(self, final: bool) -> Estimate:
        return self._score(Model(self.network, None), self._validation_features(self.network, final))


class SelectingStage(Stage):
    """What the two stages that train the selector share."""

    def __init__(self, context: RunContext, rows: np.ndarray, model: Model, rule: LearningRule) -> None:
        super().__init__(context, rows)
        self.model, self.selector, self.rule = model, model.policy.selector, rule

    def parameter_groups(self) -> list[dict[str, Any]]:
        lr = self.recipe.selector_lr * getattr(self.selector, "lr_factor", 1)
        return [{"params": list(self.selector.parameters()), "lr": lr, "weight_decay": 0}]

    def _episodes(self, batch: Batch, progress: float, source: ViewSource) -> LearningBatch:
        tensor, uniform = self.device.tensor, self.batches.uniform(batch)
        return LearningBatch(
            rows=tensor(batch.rows),
            available=tensor(batch.available),
            order=tensor(batch.order),
            targets=self.device.tensors(batch.targets),
            source=source,
            draws=tensor(batch.draws),
            uniform=lambda shape: tensor(uniform(shape)),
            step=batch.step,
            progress=progress,
            probed=batch.step % self.batches.per_epoch < PROBED_STEPS,
        )


class SelectorStage(SelectingStage):
    """The selector alone, on the fixed network's cached features."""

    name = "selector"
    lr_key = "selector_lr"

    def __init__(
        self,
        context: RunContext,
        rows: np.ndarray,
        model: Model,
        rule: LearningRule,
        copies: Sequence[ViewSource],
        validation: Features,
    ) -> None:
        super().__init__(context, rows, model, rule)
        self.copies, self.validation = copies, validation

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Metrics]:
        source = self.copies[batch.step % len(self.copies)]
        loss, metrics = self.rule.selector_step(self._episodes(batch, progress, source))
        return loss, metrics | {"selector_loss": loss.detach()}

    def validate(self, final: bool) -> Estimate:
        return self._score(self.model, self.validation)


class JointStage(SelectingStage):
    """Both together (the paper's Algorithm 1). The network runs only on the views that are picked."""

    name = "joint"

    def __init__(
        self, context: RunContext, rows: np.ndarray, model: Model, rule: LearningRule, start: Features
    ) -> None:
        """`start` holds the validation split's features before the stage."""
        super().__init__(context, rows, model, rule)
        self.network, self.start = model.network, start
        self.learner = Learner(model.network, context.task, context.samples, context.device)

    def parameter_groups(self) -> list[dict[str, Any]]:
        (selector,) = super().parameter_groups()
        # A step has one episode a sample here. At the selector stage's learning rate, that is too noisy.
        selector["lr"] = self.recipe.joint_selector_lr or selector["lr"] / self.recipe.episodes
        return [selector, *self.learner.parameter_groups(self.recipe.joint_lr_factor)]

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Metrics]:
        self.learner.begin(batch)
        episodes, selector_loss, metrics = self.rule.joint_step(self._episodes(batch, progress, self.learner))
        # A rule may add views after the policy's own, which are then scored as a group.
        sizes = sorted({*self.recipe.view_groups, self.recipe.views})
        task_loss, task_metrics = self.learner.loss(episodes.features, episodes.cameras, episodes.mask, sizes)
        return selector_loss + task_loss, metrics | task_metrics | {"selector_loss": selector_loss.detach()}

    def validate(self, final: bool) -> Estimate:
        return self._score(self.model, self._validation_features(self.network, final))

    def validate_start(self) -> Estimate:
        return self._score(self.model, self.start)
