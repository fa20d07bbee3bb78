"""MVCNN (the paper's Eq. 1 to 4), and what is scored and rewarded in classification."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.config.recipe import Recipe
from fewview.modeling.aggregators import Attention, create_aggregator, descriptor_width
from fewview.modeling.backbones import Normalise, create_backbone, freeze_leading
from fewview.modeling.network import TaskNetwork, Tensors
from fewview.modeling.own_backbones import OwnVectors
from fewview.tasks.base import Drawing, Example, Prediction, Task
from fewview.tasks.classify.inputs import ClassInputs
from fewview_base.errors import InputError
from fewview_data.store.manifest import Manifest

MARGIN_CAP = 4.0


class MVCNN(TaskNetwork):
    def __init__(
        self, backbone: nn.Module, aggregator: nn.Module, classes: int, ordered: bool = True
    ) -> None:
        """Without `ordered`, a view's place among the others means nothing, and every camera counts as 0."""
        super().__init__()
        self.ordered = ordered
        self.normalise = Normalise(backbone)
        self.backbone, self.aggregator = backbone, aggregator
        width: int = backbone.head_hidden_size  # type: ignore[assignment]
        self.feature_shape = self.observation_shape = (width,)
        self.classifier = nn.Linear(descriptor_width(aggregator, width), classes)

    def encode(self, views: Tensors, cameras: Tensor) -> Tensor:
        return self.backbone(self.normalise(views["images"]))

    def embed(self, features: Tensor, cameras: Tensor) -> Tensor:
        if not isinstance(self.aggregator, Attention):
            return features
        with torch.autocast(features.device.type, enabled=False):
            return self.aggregator.embed(features.float(), cameras * self.ordered)

    def pool(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            if isinstance(self.aggregator, Attention):
                return self.aggregator.pool(features, mask)
            return self.aggregator(features.float(), cameras * self.ordered, mask)

    def head(self, pooled: Tensor) -> Tensor:
        # The head costs nothing, and bfloat16 logits would tie.
        with torch.autocast(pooled.device.type, enabled=False):
            return self.classifier(pooled.float())

    def head_modules(self) -> list[nn.Module]:
        return [self.aggregator, self.classifier]


class Classification(Task):
    metric = "accuracy"
    count_names = ("correct", "samples")

    def __init__(self, recipe: Recipe, manifest: Manifest) -> None:
        super().__init__(recipe, manifest)
        if len(manifest.classes) < 2:
            raise InputError(
                "Classification needs two or more classes: put each class in a folder of its own"
            )
        self.inputs = ClassInputs(recipe.classify, tuple(manifest.classes))
        self.confidence = confidence

    def build_network(self, pretrained: bool) -> MVCNN:
        backbone = self._backbone(pretrained)
        manifest = self.manifest
        cameras = manifest.camera_count if manifest.ordered else 1
        aggregator = create_aggregator(self.recipe, cameras, backbone.head_hidden_size)
        return MVCNN(backbone, aggregator, len(manifest.classes), manifest.ordered)

    def _backbone(self, pretrained: bool) -> Any:
        import timm

        if self.recipe.own("backbone"):
            return OwnVectors(self.recipe, pretrained, self.manifest.size)
        # Transformers are built for one image size.
        config = timm.get_pretrained_cfg(self.recipe.backbone.partition(".")[0])
        options = {"img_size": self.manifest.size} if config and config.fixed_input_size else {}
        backbone = create_backbone(self.recipe, pretrained, **options)
        if self.recipe.pretrained:
            freeze_leading(backbone, self.recipe.classify.frozen)
        return backbone

    def loss(self, output: Tensor, targets: Tensors) -> Tensor:
        smoothing = self.recipe.classify.smoothing
        return functional.cross_entropy(
            output, targets["labels"], reduction="none", label_smoothing=smoothing
        )

    def distilled(self, output: Tensor, targets: Tensors) -> Tensors:
        truth = functional.one_hot(targets["labels"], output.shape[1])
        return {"labels": (truth + output.softmax(dim=1)) / 2}

    def rewards(self) -> dict[str, Callable[[Tensor, Tensors], Tensor]]:
        return {"task": correct, "margin": margin, "probability": probability}

    def counts(self, output: Tensor, targets: Tensors) -> np.ndarray:
        hits = correct(output, targets)
        return torch.stack([hits, torch.ones_like(hits)], dim=1)[:, None].cpu().numpy()

    def score(self, counts: np.ndarray) -> np.ndarray:
        return 100 * counts[..., 0] / counts[..., 1]

    def chance(self, annotations: Sequence[int]) -> float:
        return 100 * float(np.bincount(annotations).max()) / len(annotations)

    def decode(self, output: Tensor, threshold: float) -> list[Prediction]:
        confidences, labels = output.softmax(dim=1).max(dim=1)
        return [
            {"label": self.manifest.classes[label], "confidence": confidence}
            for label, confidence in zip(labels.tolist(), confidences.tolist(), strict=True)
        ]

    def in_words(self, prediction: Prediction) -> str:
        return f"{prediction['label']} ({prediction['confidence']:.0%} sure)"

    def legend(self) -> dict[str, object]:
        return {"classes": self.manifest.classes}

    def draw(self, example: Example) -> Drawing:
        said, truth = example.prediction["label"], self.manifest.classes[example.annotation]
        verdict = "right" if said == truth else f"wrong, it is {truth}"
        return Drawing(f"{said} ({example.prediction['confidence']:.0%} sure): {verdict}", example.images, {})


def confidence(logits: Tensor) -> Tensor:
    return logits.softmax(dim=1).amax(dim=1)


def correct(logits: Tensor, targets: Tensors) -> Tensor:
    return (logits.argmax(dim=1) == targets["labels"]).float()


def probability(logits: Tensor, targets: Tensors) -> Tensor:
    return logits.softmax(dim=1).gather(1, targets["labels"][:, None])[:, 0]


def margin(logits: Tensor, targets: Tensors) -> Tensor:
    """The true class's lead over the next best. Unlike `correct`, it varies on samples already learnt."""
    labels = targets["labels"][:, None]
    lead = logits.gather(1, labels)[:, 0] - logits.scatter(1, labels, -torch.inf).amax(dim=1)
    return lead.clamp(-MARGIN_CAP, MARGIN_CAP) / MARGIN_CAP
