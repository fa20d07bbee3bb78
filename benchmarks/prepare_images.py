"""`fewview prepare` on ready PNG files, beside a Pillow open-and-save loop on every core.

python benchmarks/prepare_images.py DATA [--objects 4899]

DATA holds the unpacked modelnet10. 100 of its meshes are drawn in 12 RGB views at 224 px, as published
renders are, and linked under several names. Ray's start is counted, so small sources favour the loop.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from common import print_ratio, run_measured, spread
from PIL import Image


def write_renders(meshes: Path, folder: Path, objects: int) -> list[Path]:
    from fewview_render.render import render_file
    from fewview_render.settings import RenderSettings

    originals, files = spread(meshes, "*.off", 100), []
    for first, mesh in enumerate(originals):
        place = folder / mesh.parent.relative_to(meshes)
        place.mkdir(parents=True, exist_ok=True)
        for view, image in enumerate(render_file(mesh.read_bytes(), mesh.name, RenderSettings()).images, 1):
            names = [place / f"{number}_v{view:03}.png" for number in range(first, objects, len(originals))]
            Image.fromarray(image).convert("RGB").save(names[0])
            for name in names[1:]:
                name.hardlink_to(names[0])
            files += names
    return files


def open_and_save(path: Path, folder: Path) -> None:
    with Image.open(path) as image:
        image.save(folder / path.name)


def main(meshes: Path, objects: int, scratch: Path) -> None:
    files = write_renders(meshes, scratch / "renders", objects)
    ours, _ = run_measured(
        [sys.executable, "-m", "fewview", "prepare", scratch / "renders", scratch / "store"]
    )
    with multiprocessing.Pool() as pool:
        start = time.perf_counter()
        pool.map(partial(open_and_save, folder=scratch), files, chunksize=64)
        print_ratio(f"{len(files):,} images", ours, time.perf_counter() - start, 2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--objects", type=int, default=4899, help="at least 100; ModelNet10 has 4,899")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(arguments.data / "modelnet10", arguments.objects, Path(folder))
