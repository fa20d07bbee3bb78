"""Every command and the Python API, on a small and a ten times larger input, beside a plain script.

    python benchmarks/commands.py [--objects 60] [--only render prepare …] [--ours] [--work DIR]

The inputs are generated, from a seed that nothing was tuned on. Both sides are timed as whole processes, with
imports and Ray's start, and each command gets an empty feature cache. plain.py holds the scripts.
"""

import argparse
import contextlib
import os
import shlex
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import loopback_cluster, run_measured

from fewview.tasks.detect.crowd import write_crowd
from fewview_render.shapes import SIGNS, write_shapes

PROGRAMS = {
    "fewview": [sys.executable, "-m", "fewview"],
    "plain": [sys.executable, Path(__file__).resolve().with_name("plain.py")],
    "python": [sys.executable],
    "ray": [sys.executable, "-m", "ray.scripts.scripts"],
}
SIZE = 64
# The paper's code runs the backbone on every view in each of the selector's epochs.
SELECTING, SCORING = "run:train:12:{0}", "run:validation:12:{0} run:test:12:{0}"
TRAINING = f"plain passes store learn:train:3:2 {SELECTING.format(2)} learn:train:2:2 {SCORING.format(2)}"
KEYS = {"epochs": 2, "train_views": [3, 3], "augmented_copies": 1, "validations": 1}
FETCH = (
    "from fewview_data.sources.downloads import DOWNLOADS, Download; from fewview.cli import main; "
    "DOWNLOADS['shapes'] = Download('', '{files}/meshes.zip', 'render'); main()"
)
TRAIN_HERE = (
    "from fewview.recipe import load_recipe; from fewview.training.pipeline import train_here; "
    "from fewview.training.plan import plan_run; "
    f"train_here(plan_run(load_recipe('classify', dict({list(KEYS.items())})), 'store', 'api'))"
)
PREDICT = "from fewview.prediction.predictor import Predictor; Predictor('run').predict('meshes')"
READ = (
    "from fewview_data.store import Store; store = Store.open('store'); "
    "[len(store.images([row] * 12, range(12))) for row in range(len(store))]"
)


@dataclass(frozen=True)
class Case:
    name: str
    ours: str
    peer: str | None
    makes: str = ""
    """What it writes. Later cases read it."""
    grows: bool = True
    needs_cluster: bool = False


CASES = [
    Case("--help", "fewview --help", "ray --help", grows=False),
    Case("doctor", "fewview doctor", "python -m torch.utils.collect_env", grows=False),
    Case("fetch", f'python -c "{FETCH}" fetch shapes got', "plain fetch {files}/meshes.zip plain", "got"),
    Case(
        "render", f"fewview render meshes store --size {SIZE}", f"plain render meshes plain {SIZE}", "store"
    ),
    Case("inspect", "fewview inspect store --verify --picture sheet.png", "plain inspect store sheet.png"),
    Case("export STORE", "fewview export store images", "plain export_store store plain", "images"),
    Case("prepare images", "fewview prepare images photos", "plain prepare images plain", "photos"),
    Case("prepare rig", "fewview prepare crowd rig", "plain prepare crowd plain", "rig"),
    Case(
        "train",
        "fewview train classify --data store --out run "
        + shlex.join(f"{key}={value}" for key, value in KEYS.items()),
        TRAINING,
        "run",
    ),
    Case("evaluate", "fewview evaluate run views=3", f"plain passes store {SCORING.format(2)}"),
    Case(
        "sweep",
        "fewview sweep views --data store --from run --out sweep",
        f"plain passes store {SELECTING.format(6)} {SCORING.format(3)}",
        "sweep",
    ),
    Case("report", "fewview report run sweep", "plain report 13"),
    Case("predict", "fewview predict run store", "plain passes store run:all:2:1"),
    Case("export RUN", "fewview export run onnx", f"plain export_run plain.onnx {SIZE}", "onnx", grows=False),
    Case("score", "fewview score truth.txt found.txt", "plain score truth.txt found.txt"),
    Case("train_here", f'python -c "{TRAIN_HERE}"', TRAINING, "api"),
    Case("Predictor", f'python -c "{PREDICT}"', f"plain predict_meshes meshes {SIZE}"),
    Case("Store", f'python -c "{READ}"', "plain read store"),
    Case(
        "submit",
        "fewview submit --address {jobs} -- inspect store",
        f"ray job submit --address {{jobs}} -- {sys.executable} -m fewview inspect {{folder}}/store",
        needs_cluster=True,
    ),
    Case(
        "jobs",
        "fewview jobs list --address {jobs}",
        "ray job list --address {jobs}",
        grows=False,
        needs_cluster=True,
    ),
    Case("demo", "fewview demo demo", None, "demo", grows=False),
]


def write_inputs(objects: int) -> None:
    each = objects // len(SIGNS)
    write_shapes("meshes", train=each - each // 5, test=each // 5, seed=1234)
    shutil.make_archive("meshes", "zip", base_dir="meshes")
    write_crowd(Path("crowd"), frames=objects // 2, seed=1234)
    rng = np.random.default_rng(1234)
    people = np.column_stack([np.arange(7 * objects).repeat(25), rng.uniform(0, 480, (175 * objects, 2))])
    np.savetxt("truth.txt", people, "%d")
    np.savetxt("found.txt", people + rng.normal(0, 8, people.shape) * (0, 1, 1), "%d")


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def served(folder: Path) -> Iterator[str]:
    handler = partial(QuietHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def measure(folder: Path, objects: int, cases: list[Case], with_peers: bool) -> None:
    @cache
    def timed(command: str, writes: str) -> tuple[float, int]:
        for name in filter(None, (writes, "cache")):
            shutil.rmtree(name, ignore_errors=True)
        program, *arguments = shlex.split(command.format(**places))
        return run_measured([*PROGRAMS[program], *arguments])

    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder), served(folder) as files:
        if not Path("found.txt").exists():
            write_inputs(objects)
        places = {"files": files, "folder": folder}
        for case in cases:
            with contextlib.ExitStack() as stack:
                stack.enter_context(patch.dict(os.environ, FEWVIEW_CACHE=str(folder / "cache")))
                if case.needs_cluster:
                    cluster = stack.enter_context(loopback_cluster())
                    os.environ.update(cluster.environment)
                    places["jobs"] = cluster.url
                ours = timed(case.ours, case.makes)
                peer = timed(case.peer, "plain") if case.peer and with_peers else None
            cells = [f"{found[0]:.1f} s, {found[1] / 1e9:.2f} GB" if found else "" for found in (ours, peer)]
            ratio = f"{peer[0] / ours[0]:.2f}×" if peer else ""
            size = objects if case.grows else ""
            print(f"| `{case.name}` | {size} | {' | '.join(cells)} | {ratio} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--objects", type=int, default=60, help="of the small input")
    parser.add_argument("--only", nargs="+", help="these cases; --work must hold what they read")
    parser.add_argument("--ours", action="store_true", help="leave out the plain scripts")
    parser.add_argument("--work", type=Path, help="keep inputs and outputs here")
    options = parser.parse_args()
    chosen = [case for case in CASES if not options.only or case.name in options.only]
    print("| command | objects | fewview | plain | speed |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for factor in (1, 10):
            count, place = factor * options.objects, (options.work or Path(scratch)).resolve()
            growing = [case for case in chosen if case.grows or factor == 1]
            measure(place / str(count), count, growing, not options.ours)
