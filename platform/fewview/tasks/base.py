"""What selection, training and evaluation need of a task.

Shapes: M views, B samples, V views of one sample, N cameras, *F one view's features, K thresholds, C counts.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from fewview.selection.depth import DepthSensor, stored_depth
from fewview.tasks.inputs import Inputs, Samples
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest

if TYPE_CHECKING:
    from fewview.config.recipe import Recipe
    from fewview.selection.rollout import Policy
    from fewview.training.stages import Stage

Tensors = dict[str, Tensor]
Prediction = dict[str, Any]
"""One sample's answer as JSON: `label` and `confidence`, or `people`."""


def masked_max(features: Tensor, mask: Tensor) -> Tensor:
    """[B, V, *F] and [B, V] to [B, *F]: the largest value over the views that are there."""
    absent = ~mask.reshape(*mask.shape, *[1] * (features.dim() - 2))
    return features.masked_fill(absent, torch.finfo(features.dtype).min).amax(dim=1)


class TaskNetwork(nn.Module, ABC):
    """The paper's f (`encode`), aggregation (`pool`) and g (`head`). Callers run it under autocast."""

    backbone: nn.Module
    """The pretrained part, used through its `forward` alone. Other parameters learn at the head's rate."""
    normalise: nn.Module
    """From a view's `images` to the backbone's input. Nothing else reads what it gives."""
    feature_shape: tuple[int, ...]
    """*F: (D,) for a vector, (D, H, W) for a map."""
    observation_shape: tuple[int, ...]
    """The shape that `observe` gives one view."""

    @abstractmethod
    def encode(self, views: Tensors, cameras: Tensor) -> Tensor:
        """Stacked `Inputs.view` arrays [M, ...] and their cameras [M] to features [M, *F]."""

    def encode_with_loss(self, views: Tensors, cameras: Tensor) -> tuple[Tensor, Tensor]:
        """For training: the features, and each view's own auxiliary loss [M]."""
        features = self.encode(views, cameras)
        return features, torch.zeros(len(features), device=features.device)

    def pool(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        """Features [B, V, *F] of cameras [B, V] to one descriptor a sample, without views masked False."""
        return masked_max(features, mask)

    @abstractmethod
    def head(self, pooled: Tensor) -> Tensor:
        """Descriptors to the float32 output [B, ...]."""

    def observe(self, features: Tensor) -> Tensor:
        """What the selector sees of features [M, *F]. It has no parameters."""
        return features

    def answer(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.pool(features, cameras, mask))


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
    """How sure [B] each output is, from 0 to 1. Without it, episodes cannot stop early."""

    def __init__(self, recipe: "Recipe", manifest: Manifest) -> None:
        """Raises InputError where the store is not one for this task."""
        self.recipe, self.manifest = recipe, manifest

    @abstractmethod
    def build_network(self, pretrained: bool) -> TaskNetwork:
        """`pretrained` is False when a run's own weights are about to be loaded."""

    @abstractmethod
    def loss(self, output: Tensor, targets: Tensors) -> Tensor:
        """[B]. Each sample's loss depends on that sample alone, so workers can share a batch."""

    @abstractmethod
    def rewards(self) -> dict[str, Callable[[Tensor, Tensors], Tensor]]:
        """By name, what a finished episode earns [B] from its output and targets. `task` must be one."""

    @abstractmethod
    def counts(self, output: Tensor, targets: Tensors) -> np.ndarray:
        """[B, K, C]."""

    @abstractmethod
    def score(self, counts: np.ndarray) -> np.ndarray:
        """[..., C] to percentages [...]. It is finite for any single sample's counts too."""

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

    def baselines(self, samples: Samples) -> dict[str, "Policy"]:
        """By name, the policies that only make sense for this task."""
        return {}

    def depth_sensor(self, samples: Samples) -> DepthSensor | None:
        """What the next-best-view baselines see, or None where there is no depth."""
        return stored_depth(samples.store)

    def preliminaries(self) -> "list[type[Stage]]":
        """Stages before the task stage. Each trains the part of the network that has its submodule's name."""
        return []

    def selector_samples(self, store: Store) -> Samples | None:
        """The views that the selector learns on, where they are not those of `samples`."""
        return None

    def own_evaluation(self) -> Callable[..., None] | None:
        """What stands in for `evaluate_into`, where the task's results are not those of view policies."""
        return None

    def samples(self, store: Store) -> Samples:
        return Samples(store, self.inputs, self.recipe.cameras, self.recipe.augment)
