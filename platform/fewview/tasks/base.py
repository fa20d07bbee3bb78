"""What selection, training and evaluation need of a task.

Shapes: B samples, K thresholds, C counts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
from torch import Tensor

from fewview.config.recipe import Recipe
from fewview.config.tasks import usual_task
from fewview.modeling.network import TaskNetwork, Tensors
from fewview.modeling.selectors import SELECTORS, SelectorClass
from fewview.selection.all_actions import AllActions
from fewview.selection.depth import DepthSensor, stored_depth
from fewview.selection.learning import RuleClass
from fewview.selection.q_learning import QLearning
from fewview.selection.rollout import Policy
from fewview.tasks.inputs import Inputs, Samples
from fewview_base.errors import InputError
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest

Prediction = dict[str, Any]
"""One sample's answer as JSON: `label` and `confidence`, or `people`."""


@dataclass(frozen=True)
class Example:
    """One sample for the report to show."""

    images: list[np.ndarray | None]
    """Every camera's image, or None where it has none."""
    cameras: list[int]
    """The cameras chosen, in order."""
    output: Tensor
    prediction: Prediction
    annotation: Any


@dataclass(frozen=True)
class Drawing:
    """An example as the task draws it. The report marks the chosen views."""

    caption: str
    views: list[np.ndarray | None]
    """One picture a camera."""
    panels: dict[str, np.ndarray]
    """Further pictures by title, such as a ground plan."""


class Task(ABC):
    metric: str
    """The score's name in results, such as `accuracy`."""
    count_names: tuple[str, ...]
    """The C numbers that are summed over samples to give the score."""
    thresholds: tuple[float, ...] = (0.0,)
    """The K operating points. Evaluation chooses among them on validation."""
    inputs: Inputs
    confidence: Callable[[Tensor], Tensor] | None = None
    """How sure [B] each output is, from 0 to 1. Episodes can stop early on it."""
    predicts_gain = False
    """The selector's values are the errors that each camera would mend, so episodes can stop on those."""

    def __init__(self, recipe: Recipe, manifest: Manifest) -> None:
        self.recipe, self.manifest = recipe, manifest

    @property
    def can_stop(self) -> bool:
        return self.predicts_gain or self.confidence is not None

    @abstractmethod
    def build_network(self, pretrained: bool) -> TaskNetwork:
        """`pretrained` is False when a run's own weights are about to be loaded."""

    @abstractmethod
    def loss(self, output: Tensor, targets: Tensors) -> Tensor:
        """[B]. Each sample's loss depends on that sample alone, so workers can share a batch."""

    def distilled(self, output: Tensor, targets: Tensors) -> Tensors:
        """Targets for `loss` that also hold what a better informed output says."""
        return targets

    @abstractmethod
    def rewards(self) -> dict[str, Callable[[Tensor, Tensors], Tensor]]:
        """By name, what a finished episode earns [B] from its output and targets. `task` must be one."""

    def selectors(self) -> dict[str, SelectorClass]:
        """What the key `selector` can name."""
        return SELECTORS

    def learning_rules(self) -> dict[str, RuleClass]:
        """What the key `learning` can name."""
        return {"all_actions": AllActions, "q_learning": QLearning}

    @abstractmethod
    def counts(self, output: Tensor, targets: Tensors) -> np.ndarray:
        """[B, K, C]."""

    @abstractmethod
    def score(self, counts: np.ndarray) -> np.ndarray:
        """[..., C] to percentages [...]. It is finite for any single sample's counts too."""

    def chance(self, annotations: Sequence[Any]) -> float:
        """The score on these samples of the best answer that looks at no image."""
        return 0.0

    def details(self, counts: np.ndarray) -> dict[str, float]:
        """Further percentages from summed counts [C], such as precision."""
        return {}

    @abstractmethod
    def decode(self, output: Tensor, threshold: float) -> list[Prediction]: ...

    def in_words(self, prediction: Prediction) -> str:
        return str(prediction)

    def legend(self) -> dict[str, object]:
        """As JSON, what another program needs to decode an output."""
        return {}

    @abstractmethod
    def draw(self, example: Example) -> Drawing: ...

    def files(
        self, names: Sequence[str], predictions: Sequence[Prediction], annotations: Sequence[Any]
    ) -> dict[str, bytes]:
        """By file name, a split's predictions in the formats that the field exchanges."""
        return {}

    def baselines(self, samples: Samples) -> dict[str, Policy]:
        """By name, the policies that only make sense for this task."""
        return {}

    def depth_sensor(self, samples: Samples) -> DepthSensor | None:
        """What the next-best-view baselines see, or None where there is no depth."""
        return stored_depth(samples.store)

    def samples(self, store: Store) -> Samples:
        return Samples(store, self.inputs, self.recipe.camera_numbers, self.recipe.augment)


def make_task(recipe: Recipe, manifest: Manifest) -> Task:
    if manifest.kind != recipe.spec.store:
        raise InputError(
            f"The task {recipe.task} needs a store of {recipe.spec.store}, but this one holds "
            f"{manifest.kind}: use the recipe `{usual_task(manifest.kind)}`"
        )
    return resolve_name(recipe.spec.task)(recipe, manifest)
