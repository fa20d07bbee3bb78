"""A generated crowd through Wildtrack's seven real cameras, with the people where its labels put them.

    python benchmarks/wildtrack_crowd.py WILDTRACK STORE [--frames 200] [--height 180]

WILDTRACK needs only the calibrations and annotations. The drawn frames are left beside the store.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from fewview.tasks.detect.crowd import write_frames
from fewview_data.files.source import Source
from fewview_data.rigs.labels import positions
from fewview_data.rigs.projection import resized
from fewview_data.rigs.published import find_layout, read_people, read_rig
from fewview_data.rigs.rig import Rig


def write_store(wildtrack: Path, store: Path, frames: int, height: int, *options: str) -> None:
    """`options` are those of `fewview prepare`."""
    source, drawn = Source.open(wildtrack), store.with_name(f"{store.name}-frames")
    rig = read_rig(source, find_layout(source), [(1080, 1920)] * 7, None)
    labelled = list(read_people(source, rig).items())
    crowd = {frame: positions(people) for frame, people in labelled[:: len(labelled) // frames]}
    write_frames(
        drawn, Rig(rig.ground, [resized(each, height, height * 16 // 9) for each in rig.cameras]), crowd
    )
    subprocess.run([sys.executable, "-m", "fewview", "prepare", drawn, store, *options], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wildtrack", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--height", type=int, default=180)
    options = parser.parse_args()
    write_store(options.wildtrack, options.store, options.frames, options.height, "--test-share", "0.25")


if __name__ == "__main__":
    main()
