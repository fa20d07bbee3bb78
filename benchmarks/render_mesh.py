"""One file to its encoded views at 224 px, beside the usual scripts.

python benchmarks/render_mesh.py DATA [meshes|clouds|large ...]

DATA holds the unpacked modelnet10. Each contender runs in a process of its own.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from common import mean_cost, print_ratio, spread
from render_peers import open3d_views, pyrender_point_views, pyrender_views

from fewview_render.codec import encode_image
from fewview_render.layouts import LAYOUTS
from fewview_render.render import render_file
from fewview_render.settings import RenderSettings

RING, DODECA = RenderSettings(LAYOUTS["ring12"]), RenderSettings(LAYOUTS["dodeca20"])


def our_views(path: Path, settings: RenderSettings) -> list[bytes]:
    return [encode_image(image) for image in render_file(path.read_bytes(), path.name, settings).images]


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def cpu_seconds(work: Callable[[Path], object], files: list[Path]) -> float:
    """On one core, as a worker has it, so that no contender is charged for threads that spin."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        return apart(mean_cost, work, files).cpu
    finally:
        os.sched_setaffinity(0, cores)


def seconds_and_peak(work: Callable[[Path], object], warm_up: Path, file: Path) -> tuple[float, float]:
    work(warm_up)
    start = time.perf_counter()
    work(file)
    seconds = time.perf_counter() - start
    # getrusage would include the parent's peak, which a new process inherits.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return seconds, int(kibibytes) * 1024 / 1e9


def meshes(data: Path, _scratch: Path) -> None:
    files = spread(data / "modelnet10", "*.off", 100)
    ours = cpu_seconds(partial(our_views, settings=RING), files)
    for name, peer, target in [("pyrender", pyrender_views, 20), ("Open3D", open3d_views, 4)]:
        theirs = cpu_seconds(partial(peer, cameras=RING.cameras()), files)
        print_ratio(f"CPU per mesh ({len(files)} meshes), trimesh + {name} + Pillow", ours, theirs, target)


def clouds(data: Path, scratch: Path) -> None:
    # pyrender's point sizes are about the width of our discs, so that both show a closed surface.
    for points, count, point_size in [(1024, 20, 8), (50_000, 5, 2)]:
        files = []
        for mesh in spread(data / "modelnet10", "*.off", count):
            files.append(scratch / f"{mesh.stem}.npy")
            np.save(files[-1], trimesh.sample.sample_surface(trimesh.load_mesh(mesh), points, seed=0)[0])
        ours = cpu_seconds(partial(our_views, settings=RING), files)
        theirs = cpu_seconds(
            partial(pyrender_point_views, cameras=RING.cameras(), point_size=point_size), files
        )
        print_ratio(f"CPU per cloud of {points:,} points, pyrender + Pillow", ours, theirs, 10)


def large(data: Path, scratch: Path) -> None:
    small, file = spread(data / "modelnet10", "*.off", 1)[0], scratch / "torus.off"
    trimesh.creation.torus(1, 0.4, major_sections=1000, minor_sections=1000).export(file, digits=6)
    ours, our_peak = apart(seconds_and_peak, partial(our_views, settings=DODECA), small, file)
    theirs, their_peak = apart(
        seconds_and_peak, partial(pyrender_views, cameras=DODECA.cameras()), small, file
    )
    print_ratio("Elapsed for 2,000,000 faces and 20 views, trimesh + pyrender on all cores", ours, theirs, 5)
    print(f"Peak memory: {our_peak:.2f} GB against {their_peak:.2f} GB (target under 2 GB)")


if __name__ == "__main__":
    parts = {"meshes": meshes, "clouds": clouds, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](arguments.data, Path(folder))
