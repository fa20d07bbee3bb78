"""`detect` against `mvdet` in float32, on the same frames and all views: frames a second, and MODA.

    python benchmarks/detection_speed.py STORE [--seconds 120] [--score]

Each trains for that long, with its whole rate schedule fitted into the time.
"""

import argparse
import itertools
import time

import torch

from fewview.config.loading import load_recipe
from fewview.evaluation.scoring import Scorer
from fewview.runs.context import RunContext
from fewview.runs.features import Encoder
from fewview.training.loop import lr_factor
from fewview.training.stages import TaskStage
from fewview_data.store import Store

RECIPES = {"detect": {"train_views": None}, "mvdet": {"precision": "float32"}}
TARGET = 5


def new_stage(name: str, store: Store) -> TaskStage:
    context = RunContext(load_recipe(name, RECIPES[name]), store.manifest, store)
    torch.manual_seed(0)
    return TaskStage(context, context.samples.split("train"), context.models.new_network(pretrained=True))


def train(stage: TaskStage, seconds: float) -> float:
    """Frames a second, with reading and augmentation. The first step, which warms up, is not timed."""
    recipe, groups = stage.recipe, stage.parameter_groups()
    rates = [group["lr"] for group in groups]
    optimiser = (torch.optim.AdamW if recipe.optimizer == "adamw" else torch.optim.Adam)(groups, fused=True)
    stage.train()
    start = spent = 0.0
    for step in itertools.count():
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * lr_factor(recipe, spent / seconds)
        with stage.device.autocast():
            loss, _ = stage(stage.batches(step), spent / seconds)
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        start = start or time.perf_counter()
        if (spent := time.perf_counter() - start) >= seconds:
            break
    stage.eval()
    return step * recipe.batch / spent


def infer(stage: TaskStage, frames: int) -> float:
    """Frames a second, one at a time, from stored files to positions."""
    context, network = stage.context, stage.network
    encoder, cameras = Encoder(network, context.samples, context.device), torch.tensor(context.samples.in_use)
    start = 0.0
    for row in range(frames + 1):
        with torch.no_grad(), context.device.autocast():
            features = encoder.features(torch.full_like(cameras, row), cameras)
            context.task.decode(network.answer(features[None], cameras[None], cameras[None] >= 0), 0.4)
        start = start or time.perf_counter()
    return frames / (time.perf_counter() - start)


def moda(stage: TaskStage) -> float:
    """On the test frames, at the threshold that is best on validation."""
    context = stage.context
    encoder = Encoder(stage.network, context.samples, context.device)
    validation, test = (
        Scorer(context.task, encoder, context.samples.split(split), context.workers).all_views()
        for split in ("validation", "test")
    )
    return float(context.task.score(test.per_sample.sum(axis=0))[validation.best_threshold(context.task)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--score", action="store_true", help="also score what was learnt in that time")
    options = parser.parse_args()
    rates = {}
    for name in RECIPES:
        stage = new_stage(name, Store.open(options.store))
        training, inference = rates[name] = train(stage, options.seconds), infer(stage, 4)
        score = f", MODA {moda(stage):.1f}" if options.score else ""
        print(f"{name}: trains {training:.2f} and infers {inference:.2f} frames a second{score}", flush=True)
    for what, ours, peer in zip(("training", "inference"), *rates.values(), strict=True):
        print(f"{what}: {ours / peer:.1f}x (target {TARGET}x)")


if __name__ == "__main__":
    main()
