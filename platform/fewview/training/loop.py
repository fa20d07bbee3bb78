"""The one training loop. It knows nothing of Ray, of tasks, or of what a stage trains."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import nn

from fewview.config.recipe import Recipe
from fewview.runs.run import OnEpoch, Run, output_name, write_json
from fewview.runtime.tensor_files import save_tensors
from fewview.training.batches import Batch, Feed
from fewview.training.checkpoints import TrainState
from fewview.training.stages import Stage
from fewview_base.errors import WorkError
from fewview_base.progress import Advance

WARMUP_START = 0.04


def lr_factor(recipe: Recipe, progress: float) -> float:
    """The learning rate as a share of its peak, when this share of the stage is done."""
    if progress < recipe.warmup:
        return WARMUP_START + (1 - WARMUP_START) * progress / recipe.warmup
    if recipe.schedule == "constant":
        return 1.0
    return (1 + math.cos(math.pi * (progress - recipe.warmup) / (1 - recipe.warmup))) / 2


def run_stage(stage: Stage, run: Run, feed: Feed, on_epoch: OnEpoch, refit_epochs: int | None = None) -> None:
    """Train from the last checkpoint to the end. A refit stops at `refit_epochs`, and validates nothing."""
    recipe, workers = stage.recipe, stage.context.workers
    name = output_name(stage.name, refit_epochs is not None)
    epochs, per_epoch = stage.epochs if refit_epochs is None else refit_epochs, stage.batches.per_epoch
    validated = {math.ceil(epochs * turn / recipe.validations) for turn in range(1, recipe.validations + 1)}
    groups = [group | {"highest": group["lr"]} for group in stage.parameter_groups()]
    if not epochs or not any(group["params"] for group in groups):  # A selector may have nothing to learn.
        return _finish(stage, run, name, stage.state_dict())
    optimiser = (torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam)(groups, fused=True)
    scaler = torch.amp.GradScaler(stage.device.where.type, enabled=stage.device.dtype == torch.float16)
    state = TrainState(stage, optimiser, scaler)
    if run.checkpoint(name).exists():
        state.load(run.checkpoint(name))
    elif refit_epochs is None and (start := stage.eval().validate_start()):
        state.keep_start(start)
    step, done, saved = workers.parallel(stage), len(state.history), time.monotonic()
    steps = range(done * per_epoch, epochs * per_epoch)
    batches = iter(feed(stage.batches, steps))

    with stage.context.progress(f"Training {name} on {stage.device}", len(steps)) as advance:
        for epoch in range(done + 1, epochs + 1):
            torch.manual_seed(np.random.SeedSequence([recipe.seed, epoch, workers.rank]).generate_state(1)[0])
            metrics = _run_epoch(stage, step, state, itertools.islice(batches, per_epoch), advance)
            state.history.append({"epoch": epoch} | metrics)
            workers.align_buffers(stage.eval())
            if refit_epochs is None and epoch in validated:
                state.keep_unless_worse(stage.validate(final=epoch == epochs))
            elif epoch == refit_epochs:
                state.keep()
            if workers.is_leader:
                write_json(run.metrics(name), state.history)
                if epoch < epochs and time.monotonic() - saved >= recipe.checkpoint_seconds:
                    state.save(run.checkpoint(name))
                    saved = time.monotonic()
                on_epoch(name, state.history[-1])
    _finish(stage, run, name, state.kept)


def _finish(stage: Stage, run: Run, name: str, weights: dict[str, torch.Tensor]) -> None:
    if stage.context.workers.is_leader:
        save_tensors(run.weights(name), weights)
        run.checkpoint(name).parent.delete()
    stage.context.workers.wait()


def _run_epoch(
    stage: Stage, step: nn.Module, state: TrainState, batches: Iterable[Batch], advance: Advance
) -> dict[str, float]:
    optimiser, scaler = state.optimiser, state.scaler
    logged: dict[str, list[Any]] = defaultdict(list)
    started = time.perf_counter()
    stage.train()
    for batch in batches:
        progress = batch.step / (stage.epochs * stage.batches.per_epoch)
        for group in optimiser.param_groups:
            group["lr"] = group["highest"] * lr_factor(stage.recipe, progress)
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
    gathered = stage.context.workers.gather(
        {key: [float(value) for value in values] for key, values in logged.items()}
    )
    merged = {key: np.concatenate([worker[key] for worker in gathered]) for key in logged}
    if not np.isfinite(merged["loss"]).all():
        raise WorkError(
            f"The loss of the {stage.name} stage is no longer a number. "
            f"Lower `{stage.lr_key}`, in a new --out"
        )
    summary = {
        key: float(values.sum() if key == "images" else values.mean()) for key, values in merged.items()
    }
    return summary | {"seconds": time.perf_counter() - started}
