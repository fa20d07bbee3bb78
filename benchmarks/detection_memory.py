"""The memory of a training step at Wildtrack's size: a generated crowd through its seven real cameras.

    python benchmarks/detection_memory.py WILDTRACK WORK

WILDTRACK needs only the calibrations and annotations. The crowd's store is left in WORK/store.
"""

import argparse
import resource
import subprocess
import sys
from pathlib import Path

from detection_speed import new_stage, train
from wildtrack_crowd import write_store

from fewview_data.store import Store

TARGETS_GB = {"detect": 4, "mvdet": 16}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wildtrack", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--frames", type=int, default=40)
    parser.add_argument("--only", choices=list(TARGETS_GB), help="measure this recipe, in this process")
    options = parser.parse_args()
    store = options.work / "store"
    if options.only:
        train(new_stage(options.only, Store.open(store)), seconds=0.1)  # two steps: Adam's moments count too
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        print(f"{options.only}: {peak:.1f} GB for the whole process (target {TARGETS_GB[options.only]} GB)")
        return
    if not store.exists():
        write_store(options.wildtrack, store, options.frames, 1080)
    for name in TARGETS_GB:
        subprocess.run([sys.executable, *sys.argv, "--only", name], check=True)


if __name__ == "__main__":
    main()
