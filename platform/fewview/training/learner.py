"""The task network while it learns: its rates, the views that it encodes in a step, and its loss."""

from typing import Any

import torch
from torch import Tensor

from fewview.modeling.folding import folded
from fewview.runs.context import Workshop
from fewview.tasks.base import TaskNetwork
from fewview.tasks.inputs import Arrays
from fewview.training.batches import Batch

Metrics = dict[str, Tensor | float]


class Learner:
    """After `begin`, it is that batch's view source, and gradients flow through its features."""

    def __init__(self, network: TaskNetwork, shop: Workshop) -> None:
        self.network, self.shop = network, shop
        self.frozen = folded(network.backbone) if shop.recipe.freeze_norm else None

    def parameter_groups(self, factor: float) -> list[dict[str, Any]]:
        recipe = self.shop.recipe
        backbone = set(self.network.backbone.parameters())
        groups = [
            (
                [
                    part
                    for part in self.network.parameters()
                    if part.requires_grad and (part in backbone) == inside
                ],
                rate,
            )
            for inside, rate in ((True, recipe.lr), (False, recipe.lr * recipe.head_lr_factor))
        ]
        return [
            {"params": parts, "lr": rate * factor, "weight_decay": recipe.weight_decay}
            for parts, rate in groups
        ]

    def begin(self, batch: Batch) -> None:
        self.batch = batch
        self.view_losses: list[Tensor] = []

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        """The batch brings its first views decoded; later ones are decoded here, once they are picked."""
        batch, views = self.batch, self.batch.views
        if self.view_losses:
            files = [batch.encoded[pair] for pair in zip(rows.tolist(), cameras.tolist(), strict=True)]
            views = self.shop.samples.views(rows.cpu().numpy(), cameras.cpu().numpy(), batch.seed, files)
        features, loss = self._encode(views, cameras)
        self.view_losses.append(loss)
        return features

    def loss(self, features: Tensor, cameras: Tensor, mask: Tensor) -> tuple[Tensor, Metrics]:
        """The task's loss (the paper's Eq. 4 and 5). Each sample's own views share its auxiliary term."""
        targets = self.shop.device.tensors(self.batch.targets)
        loss = self.shop.task.loss(self.network.answer(features, cameras, mask), targets)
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
            return network.encode_with_loss(self.shop.device.tensors(views), cameras)
        finally:
            network.backbone = backbone
