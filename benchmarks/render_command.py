"""The whole `fewview render` command at 224 px, beside a pyrender script on every core.

python benchmarks/render_command.py DATA [--sample 110]

DATA holds the unpacked modelnet10. The script draws a seeded sample of the meshes, and its time is scaled to
all of them; its start is not counted, while Ray's is.
"""

import argparse
import multiprocessing
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import print_ratio, run_measured
from render_peers import pyrender_views

from fewview_render.settings import RenderSettings


def draw_and_save(path: Path, folder: Path) -> None:
    for number, png in enumerate(pyrender_views(path, RenderSettings().cameras())):
        (folder / f"{path.stem}_{number}.png").write_bytes(png)


def script_seconds(files: list[Path], folder: Path) -> float:
    work = partial(draw_and_save, folder=folder)
    with multiprocessing.get_context("spawn").Pool() as pool:
        pool.map(work, files[: 2 * multiprocessing.cpu_count()], chunksize=1)
        start = time.perf_counter()
        pool.map(work, files, chunksize=1)
        return time.perf_counter() - start


def main(meshes: Path, sample_size: int, scratch: Path) -> None:
    files = sorted(meshes.rglob("*.off"))
    render = [sys.executable, "-m", "fewview", "render"]
    run_measured([*render, files[0], scratch / "compiled"])  # numba compiles once per installation
    seconds, peak = run_measured([*render, meshes, scratch / "store"])
    rerun, _ = run_measured([*render, meshes, scratch / "store"])
    sample = random.Random(0).sample(files, min(sample_size, len(files)))
    peer = script_seconds(sample, scratch) * len(files) / len(sample)

    sizes = [sum(file.stat().st_size for file in some) / len(some) / 1e3 for some in (sample, files)]
    print(f"The sample has {len(sample)} meshes of {sizes[0]:.0f} kB on average; all have {sizes[1]:.0f} kB")
    print_ratio(f"{len(files):,} meshes", seconds, peer, 10)
    print(f"Peak memory of all processes: {peak / 1e9:.2f} GB (target under 3 GB)")
    print(f"A rerun with nothing to do: {rerun:.2f} s (target under 3 s)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sample", type=int, default=110)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.data / "modelnet10", arguments.sample, Path(folder))
