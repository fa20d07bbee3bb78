"""The one training loop. It knows nothing of Ray, of tasks, or of what a stage trains."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from fewview.config.recipe import Recipe
from fewview.runs.run import Run, output_name, write_json
from fewview.runtime.tensor_files import save_tensors
from fewview.training.batches import Batch, Feed
from fewview.training.checkpoints import Standing
from fewview.training.stages import Stage
from fewview_base.errors import WorkError
from fewview_base.progress import Advance

OnEpoch = Callable[[str, dict[str, Any]], None]
"""Is given a stage's name and an epoch's metrics. Some epochs have the key `validation`."""
LOWEST_RATE = 0.04


def rate_at(recipe: Recipe, progress: float) -> float:
    """The learning rate, as a share of its highest."""
    if progress < recipe.warmup:
        return LOWEST_RATE + (1 - LOWEST_RATE) * progress / recipe.warmup
    if recipe.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (progress - recipe.warmup) / (1 - recipe.warmup))) / 2


def run_stage(stage: Stage, run: Run, feed: Feed, on_epoch: OnEpoch, refit_epochs: int | None = None) -> None:
    """Train from the last checkpoint to the end. A refit stops at `refit_epochs`, and validates nothing."""
    recipe, team = stage.recipe, stage.shop.team
    name = output_name(stage.name, refit_epochs is not None)
    epochs, per_epoch = refit_epochs or stage.epochs, stage.batches.per_epoch
    validated = {math.ceil(epochs * turn / recipe.validations) for turn in range(1, recipe.validations + 1)}
    groups = [group | {"highest": group["lr"]} for group in stage.parameter_groups()]
    optimiser = (torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam)(groups, fused=True)
    scaler = torch.amp.GradScaler(stage.device.where.type, enabled=stage.device.dtype == torch.float16)
    standing = Standing(stage, optimiser, scaler)
    if run.checkpoint(name).exists():
        standing.load(run.checkpoint(name))
    step, done, saved = team.parallel(stage), len(standing.history), time.monotonic()
    steps = range(done * per_epoch, epochs * per_epoch)
    batches = iter(feed(stage.batches, steps))

    with stage.shop.progress(f"Training {name}", len(steps)) as advance:
        for epoch in range(done + 1, epochs + 1):
            torch.manual_seed(np.random.SeedSequence([recipe.seed, epoch, team.rank]).generate_state(1)[0])
            metrics = _run_epoch(stage, step, standing, itertools.islice(batches, per_epoch), advance)
            standing.history.append({"epoch": epoch} | metrics)
            team.align_buffers(stage.eval())
            if refit_epochs is None and epoch in validated:
                standing.keep_unless_worse(stage.validate())
            elif epoch == refit_epochs:
                standing.keep()
            if team.leads:
                write_json(run.metrics(name), standing.history)
                if epoch < epochs and time.monotonic() - saved >= recipe.checkpoint_seconds:
                    standing.save(run.checkpoint(name))
                    saved = time.monotonic()
                on_epoch(name, standing.history[-1])
    if team.leads:
        save_tensors(run.weights(stage.name, refit_epochs is not None), standing.kept)
        run.checkpoint(name).parent.delete()
    team.wait()


def _run_epoch(
    stage: Stage, step: nn.Module, standing: Standing, batches: Iterable[Batch], advance: Advance
) -> dict[str, float]:
    optimiser, scaler = standing.optimiser, standing.scaler
    logged: dict[str, list[Any]] = defaultdict(list)
    started = time.perf_counter()
    stage.train()
    for batch in batches:
        progress = batch.step / (stage.epochs * stage.batches.per_epoch)
        for group in optimiser.param_groups:
            group["lr"] = group["highest"] * rate_at(stage.recipe, progress)
        with stage.device.autocast():
            loss, metrics = step(batch, progress)
        scaler.scale(loss).backward()
        scaler.step(optimiser)
        scaler.update()
        optimiser.zero_grad()
        for key, value in (metrics | {"loss": loss.detach()}).items():
            logged[key].append(value)
        advance()
    # Read only now: on a GPU, reading a number waits for the device.
    workers = stage.shop.team.gather(
        {key: [float(value) for value in values] for key, values in logged.items()}
    )
    merged = {key: np.concatenate([worker[key] for worker in workers]) for key in logged}
    if not np.isfinite(merged["loss"]).all():
        raise WorkError(
            f"The loss of the {stage.name} stage is no longer a number. "
            f"Lower `{stage.rate_key}`, in a new --out"
        )
    summary = {
        key: float(values.sum() if key == "images" else values.mean()) for key, values in merged.items()
    }
    return summary | {"seconds": time.perf_counter() - started}
