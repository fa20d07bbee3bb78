"""The task network while it learns: its learning rates, the views that it encodes in a step, and its loss."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fewview.modeling.folding import folded
from fewview.modeling.network import TaskNetwork
from fewview.runtime.device import Device
from fewview.selection.learning import Metrics
from fewview.tasks.base import Task
from fewview.tasks.inputs import Arrays, Samples
from fewview.training.batches import Batch
from fewview.training.groups import grouped_loss


class Learner:
    """After `begin`, it is that batch's view source, and gradients flow through its features."""

    def __init__(self, network: TaskNetwork, task: Task, samples: Samples, device: Device) -> None:
        self.network, self.task, self.samples, self.device = network, task, samples, device
        freezes = task.recipe.freeze_norm and getattr(network.backbone, "has_statistics", True)
        self.frozen = folded(network.backbone) if freezes else None

    def parameter_groups(self, factor: float) -> list[dict[str, Any]]:
        recipe, backbone = self.task.recipe, set(self.network.backbone.parameters())
        trained = [part for part in self.network.parameters() if part.requires_grad]
        return [
            {
                "params": [part for part in trained if (part in backbone) == inside],
                "lr": lr * factor,
                "weight_decay": recipe.weight_decay,
            }
            for inside, lr in ((True, recipe.lr), (False, recipe.lr * recipe.head_lr_factor))
        ]

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.view_losses: list[Tensor] = []

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        """The batch brings its first views decoded; later ones are decoded here, once they are picked."""
        batch, views = self.batch, self.batch.views
        if self.view_losses:
            files = [batch.encoded[pair] for pair in zip(rows.tolist(), cameras.tolist(), strict=True)]
            views = self.samples.views(rows.cpu().numpy(), cameras.cpu().numpy(), batch.seed, files)
        features, loss = self._encode(views, cameras)
        self.view_losses.append(loss)
        return features

    def loss(
        self, features: Tensor, cameras: Tensor, mask: Tensor, sizes: Sequence[int]
    ) -> tuple[Tensor, Metrics]:
        """The task's loss (the paper's Eq. 4 and 5). Each sample's own views share its auxiliary term."""
        targets = self.device.tensors(self.batch.targets)
        loss = grouped_loss(self.task, self.network, (features, cameras, mask), targets, sizes)
        by_step = torch.zeros(mask.T.shape, device=mask.device).masked_scatter(
            mask.T, torch.cat(self.view_losses).float()
        )
        total = (loss + by_step.sum(dim=0) / mask.sum(dim=1)).mean()
        return total, {"task_loss": total.detach(), "images": float(mask.sum())}

    def _encode(self, views: Arrays, cameras: Tensor) -> tuple[Tensor, Tensor]:
        network, backbone = self.network, self.network.backbone
        if self.frozen is not None:
            network.backbone = self.frozen.eval()
        try:
            return network.encode_with_loss(self.device.tensors(views), cameras)
        finally:
            network.backbone = backbone
