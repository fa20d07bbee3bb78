"""A 24-trial selector sweep beside a plain loop that runs the backbone every epoch, and a trial's added cost.

    python benchmarks/sweep.py STORE RUN [sweep] [overhead] [--epoch-share 0.25]

RUN supplies the task network. Our time is the whole command's, with Ray's start and an empty feature cache.
"""

import argparse
import io
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import timm
import torch
from common import print_ratio, run_measured
from PIL import Image
from torchvision import transforms

from fewview.cluster.session import ray_session
from fewview.runs.run import Run
from fewview.sweeps.folder import read_sweep
from fewview.sweeps.running import run_sweep
from fewview.training.plan import set_up
from fewview_data.store import Store
from fewview_tune.driver import run_trials
from fewview_tune.trials import Outcome

SWEEP = """
set: {stages: [selector]}
grid: {views: [2, 3], reward: [task, loss_delta, margin], epsilon.shape: [linear, cosine]}
seeds: 2
"""
TRIALS = 24
FEW, MANY = 2, 102


def plain_epoch_seconds(store, recipe, share):
    """Only decoding and the backbone's float32 forward pass over every view, without the selector's step."""
    rows, cameras = store.split("train"), range(store.manifest.camera_count)
    network = timm.create_model(recipe.backbone, pretrained=True, num_classes=0).eval()
    prepare = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.45, 0.225)])

    @torch.no_grad()
    def step(batch):
        files = [file for row in batch for file in store.encoded([row] * len(cameras), cameras)]
        network(torch.stack([prepare(Image.open(io.BytesIO(file)).convert("RGB")) for file in files]))

    step(rows[: recipe.batch])
    timed = rows[: round(len(rows) * share)]
    start = time.perf_counter()
    for first in range(0, len(timed), recipe.batch):
        step(timed[first : first + recipe.batch])
    return (time.perf_counter() - start) * len(rows) / len(timed)


def time_sweep(options, folder):
    recipe = Run.open(options.run).recipe
    (folder / "sweep.yaml").write_text(SWEEP)
    command = ["sweep", folder / "sweep.yaml", "--data", options.store, "--from", options.run]
    with patch.dict(os.environ, FEWVIEW_CACHE=str(folder / "cache")):
        ours, memory = run_measured([sys.executable, "-m", "fewview", *command, "--out", folder / "out"])
    seconds = read_sweep(folder / "out").results.trials["seconds"]
    print(
        f"ours: {ours:.0f} s, {memory / 1e9:.1f} GB at most; the median trial took {seconds.median():.1f} s"
    )
    epoch = plain_epoch_seconds(Store.open(options.store), recipe, options.epoch_share)
    epochs = recipe.selector_epochs or recipe.epochs
    print(f"plain: {epoch:.1f} s an epoch, {epochs} epochs a trial")
    print_ratio(f"{TRIALS} selector trials", ours, epoch * epochs * TRIALS, 20)


def time_overhead(options, folder):
    """Trials that are planned, sent, set up and recorded as usual, one at a time, but that train nothing."""

    def idle(job, reporter):
        set_up(job.func.plan)
        row = {"network": "fixed", "policy": "selector", "views": 2, "score": 0, "validation": 0}
        return Outcome(status="done", results=[row], objective=row)

    def run_idle(schedule, log, job, **given):
        run_trials(schedule, log, lambda trial: partial(idle, job(trial)), **given | {"at_once": 1})

    def seconds(name, trials):
        start = time.perf_counter()
        run_sweep("views", options.store, folder / name, options.run, {"views": 2, "seeds": trials})
        return time.perf_counter() - start

    with ray_session(), patch("fewview.sweeps.resources.run_trials", run_idle):
        seconds("warm", FEW)
        added = (seconds("many", MANY) - seconds("few", FEW)) / (MANY - FEW)
    print(f"added cost of a trial: {added:.3f} s (target 1 s, {'met' if added <= 1 else 'MISSED'})")


if __name__ == "__main__":
    parts = {"sweep": time_sweep, "overhead": time_overhead}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("store")
    parser.add_argument("run")
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--epoch-share", type=float, default=1, help="time this share of the plain epoch")
    options = parser.parse_args()
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](options, Path(folder))
