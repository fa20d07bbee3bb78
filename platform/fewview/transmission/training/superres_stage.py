"""Super-resolution as a stage of the training loop: the pixel loss, then the optional others."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from fewview.config.recipe import Recipe
from fewview.evaluation.statistics import Estimate
from fewview.modeling.backbones import Normalise, create_backbone
from fewview.runs.context import RunContext
from fewview.runtime.device import Device
from fewview.selection.learning import Metrics
from fewview.training.batches import Batch
from fewview.training.stages import Stage
from fewview.transmission.link.images import psnr, sized, whole_view
from fewview.transmission.modeling.split_backbone import SplitBackbone
from fewview.transmission.modeling.superres import Generator, discriminator, relativistic_loss, to_floats
from fewview.transmission.training.crops import Crops
from fewview_base.spacing import evenly_spaced

VALIDATION_VIEWS = 64
DISCRIMINATOR_LR_FACTOR = 0.1


class PerceptualLoss:
    """Compares early features of the pretrained backbone. It is no module, so it is not saved."""

    def __init__(self, recipe: Recipe, device: Device) -> None:
        backbone = create_backbone(recipe, pretrained=True).eval().requires_grad_(False)
        self.features = nn.Sequential(Normalise(backbone), SplitBackbone(backbone, recipe.backbone).front)
        device.place(self.features)

    def loss(self, made: Tensor, real: Tensor) -> Tensor:
        return functional.l1_loss(
            *(self.features(255 * images.permute(0, 2, 3, 1)) for images in (made, real))
        )


class SuperresStage(Stage):
    name = "superres"
    lr_key = "transmit.superres.lr"

    def __init__(self, context: RunContext, rows: np.ndarray) -> None:
        crops = Crops(
            "task", context.recipe, context.samples, rows, context.workers.rank, context.workers.size
        )
        super().__init__(context, rows, crops.epochs, crops)
        self.keys = keys = context.recipe.transmit.superres
        self.generator = Generator(keys.blocks, keys.width)
        self.discriminator = discriminator(keys.width) if keys.adversarial else None
        self.perception = PerceptualLoss(self.recipe, self.device) if keys.perceptual else None
        context.device.place(self)

    def parameter_groups(self) -> list[dict[str, Any]]:
        shared = {"weight_decay": 0, "betas": (0.9, 0.99)}
        return [
            {"params": list(part.parameters()), "lr": self.keys.lr * factor} | shared
            for part, factor in ((self.generator, 1), (self.discriminator, DISCRIMINATOR_LR_FACTOR))
            if part is not None
        ]

    def forward(self, batch: Batch, progress: float) -> tuple[Tensor, Metrics]:
        small, real = (to_floats(self.device.tensor(batch.views[name])) for name in ("small", "whole"))
        made = self.generator(small)
        pixel = functional.l1_loss if self.keys.pixel == "l1" else functional.mse_loss
        terms = {"pixel_loss": (1.0, pixel(made, real))}
        if progress >= self.keys.pixel_share:
            if self.perception:
                terms["perceptual_loss"] = self.keys.perceptual, self.perception.loss(made, real)
            if judge := self.discriminator:
                # One backward pass trains both, so each network's term must not reach the other.
                fixed = {name: parameter.detach() for name, parameter in judge.named_parameters()}
                of_real = judge(real)
                fooled = relativistic_loss(functional_call(judge, fixed, made), of_real.detach())
                terms["adversarial_loss"] = self.keys.adversarial, fooled
                terms["discriminator_loss"] = 1.0, relativistic_loss(of_real, judge(made.detach()))
        loss = torch.stack([weight * term.float() for weight, term in terms.values()]).sum()
        return loss, {name: term.detach() for name, (_, term) in terms.items()}

    def validate(self, final: bool) -> Estimate:
        """The PSNR of evenly spaced validation views."""
        samples, keys = self.context.samples, self.recipe.transmit
        rows = samples.split("validation")
        index, cameras = samples.available[rows].nonzero()
        some = evenly_spaced(VALIDATION_VIEWS, len(index))
        scores = []
        for frame in samples.store.images(rows[index[some]], cameras[some]):
            whole = whole_view(frame, keys.whole)
            with self.device.autocast():
                made = self.generator.enlarge(self.device.tensor(sized(whole, keys.small)[None]))
            scores.append(psnr(made[0].cpu().numpy(), whole))
        score = float(np.mean(scores))
        # The other losses give up PSNR on purpose, so with them the latest weights are always kept.
        error = math.inf if self.perception or self.discriminator else 0.0
        return Estimate(score, error, score - error, score + error, 1.0)
