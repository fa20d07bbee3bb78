"""Each command and the Python API on a small and a ten times larger input, with peak memory.

    python benchmarks/commands.py [--objects 60]

The inputs are generated shapes, from a seed that nothing was tuned on. The baseline of each large input is
ten runs on the small one; the other benchmarks set the commands beside their peers.
"""

import argparse
import contextlib
import os
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import run_measured

from fewview_render.shapes import SIGNS, write_shapes

API = "from fewview.prediction.predictor import Predictor; Predictor('run').predict('meshes')"
COMMANDS = {
    "--help": "--help",
    "render": "render meshes store --size 64",
    "inspect": "inspect store --verify --picture sheet.png",
    "export STORE": "export store images",
    "prepare": "prepare images photos",
    "train": "train classify --data store --out run epochs=1 augmented_copies=1",
    "evaluate": "evaluate run views=3",
    "sweep": "sweep views --data store --from run --out sweep",
    "report": "report run sweep",
    "predict": "predict run store",
    "score": "score truth.txt found.txt",
}


def measure(objects: int) -> dict[str, tuple[float, int]]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["FEWVIEW_CACHE"] = str(Path(folder, "cache"))
        each = objects // len(SIGNS)
        write_shapes("meshes", train=each - each // 5, test=each // 5, seed=1234)
        rng = np.random.default_rng(1234)
        people = np.column_stack([np.arange(7 * objects).repeat(25), rng.uniform(0, 480, (175 * objects, 2))])
        np.savetxt("truth.txt", people, "%d")
        np.savetxt("found.txt", people + rng.normal(0, 8, people.shape) * (0, 1, 1), "%d")
        found = {
            name: run_measured([sys.executable, "-m", "fewview", *shlex.split(command)])
            for name, command in COMMANDS.items()
        }
        return found | {"Predictor, from meshes": run_measured([sys.executable, "-c", API])}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=60)
    count = parser.parse_args().objects
    small, large = measure(count), measure(10 * count)
    print(f"| command | {count} objects | {10 * count} objects | time | memory |\n|---|---|---|---|---|")
    for name in small:
        cells = [f"{seconds:.1f} s, {peak / 1e9:.2f} GB" for seconds, peak in (small[name], large[name])]
        cells += [f"{more / less:.1f}×" for less, more in zip(small[name], large[name], strict=True)]
        print(f"| `{name}` | {' | '.join(cells)} |")
