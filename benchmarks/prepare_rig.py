"""`fewview prepare` on 1080p frames against a Pillow loop that resizes and saves them.

    python benchmarks/prepare_rig.py MULTIVIEWX [--copies 20]

The frames are repeated that often for the whole command, whose time includes starting Ray.
"""

import argparse
import io
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
from common import mean_cost, print_ratio, run_measured
from PIL import Image

from fewview_data.files.source import Source
from fewview_data.rigs.prepare import rig_job

TARGET = 2


def pillow_view(file: Path) -> None:
    """The output format and quality are ours, so that only the way there differs."""
    with Image.open(file) as image:
        image.convert("RGB").resize((1280, 720)).save(io.BytesIO(), "JPEG", quality=95)


def repeated(data: Path, folder: Path, copies: int) -> None:
    shutil.copytree(data / "calibrations", folder / "calibrations")
    for part in [data / "annotations_positions", *(data / "Image_subsets").iterdir()]:
        (folder / part.relative_to(data)).mkdir(parents=True)
        for frame, file in enumerate(sorted(part.iterdir()) * copies):
            shutil.copy(file, folder / part.relative_to(data) / f"{frame}{file.suffix}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--copies", type=int, default=20)
    options = parser.parse_args()

    cv2.setNumThreads(1)
    job = rig_job(Source.open(options.data), None, None)
    ours = mean_cost(job.make, job.items)
    peer = mean_cost(lambda item: [pillow_view(options.data / path) for path in item.files], job.items)
    cameras = job.manifest.camera_count
    print_ratio("CPU time per image", ours.cpu / cameras, peer.cpu / cameras, TARGET)

    with tempfile.TemporaryDirectory() as scratch:
        rig = Path(scratch) / "rig"
        repeated(options.data, rig, options.copies)
        files = list(rig.glob("Image_subsets/*/*"))
        seconds, _ = run_measured([sys.executable, "-m", "fewview", "prepare", rig, Path(scratch) / "store"])
        start = time.perf_counter()
        with ProcessPoolExecutor() as pool:
            list(pool.map(pillow_view, files, chunksize=16))
        pillow = time.perf_counter() - start
        what = f"Whole command per image, {len(files):,} images on every core"
        print_ratio(what, seconds / len(files), pillow / len(files), TARGET)


if __name__ == "__main__":
    main()
