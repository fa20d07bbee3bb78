"""Times of a `transmit` run: saliency and enlarging for one view, and a sweep beside an evaluation.

python benchmarks/transmission.py RUN [--cold]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import cv2
import torch
from common import mean_cost, run_measured

from fewview.runs.run import Run
from fewview.transmission.camera.saliency import saliency_score
from fewview.transmission.link.images import sized, whole_view
from fewview.transmission.system import System
from fewview_data.store import Store

VIEWS = 100
HUNDRED_POINTS = (
    "transmit.importance=[saliency,entropy]",
    "transmit.drop_below=[0,10,20,30,40,50,60,70,80,90]",
    "transmit.whole_above=[100,90,80,70,60]",
    "transmit.enhance_above=50",
)


def time_views(run: Run) -> None:
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    system, store = System(run), Store.open(run.record.data)
    keys, network, rows = system.keys, system.server.network, store.split("test")[:VIEWS]
    frames = store.images(rows, store.available[rows].argmax(axis=1))
    wholes = [whole_view(frame, keys.whole) for frame in frames]
    smalls = [sized(whole, keys.small) for whole in wholes]
    for name, work, views in (
        ("saliency (target 5 ms)", lambda whole: saliency_score(whole, keys.tau), wholes),
        ("entropy", lambda whole: network.entropy(network.feature_maps([whole])), wholes),
        ("bicubic enlarging", lambda small: sized(small, keys.whole), smalls),
        ("learned enlarging", lambda small: network.enlarged([small]), smalls),
    ):
        print(f"{name}: {1e3 * mean_cost(work, views).cpu:.2f} ms of one core", flush=True)


def time_sweep(run: Run, cold: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:

        def seconds(name: str, *arguments: object) -> float:
            if cold:
                os.environ["FEWVIEW_CACHE"] = f"{scratch}/{name}-cache"
            command = [sys.executable, "-m", "fewview", name, *arguments, "--out", Path(scratch) / name]
            return run_measured(command)[0]

        evaluation = seconds("evaluate", run.location)
        sweep = seconds(
            "sweep", "transmission", "--data", run.record.data, "--from", run.location, *HUNDRED_POINTS
        )
    print(f"100-point sweep: {sweep:.1f} s against {evaluation:.1f} s, {sweep / evaluation:.2f}x (target 3x)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--cold", action="store_true", help="start each command with an empty feature cache")
    options = parser.parse_args()
    time_sweep(Run.open(options.run), options.cold)
    time_views(Run.open(options.run))
