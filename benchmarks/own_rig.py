"""From Terrace as four videos with floor points to the camera advice. The true labels are used only to score.

    python benchmarks/own_rig.py DATA WORK [KEY=VALUE ...]

The keys go to `train`. What WORK already holds is used again.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.cluster.hierarchy import fclusterdata

from fewview_data.files.location import Location
from fewview_data.files.source import Source
from fewview_data.labelling.detections import CACHE, stored_boxes
from fewview_data.rigs.annotations.people import read_annotations
from fewview_data.rigs.labels import feet, positions
from fewview_data.rigs.projection import on_floor
from fewview_data.rigs.scores import MATCH_METRES, count_frames
from fewview_data.rigs.site import open_site
from fewview_data.store import Store


def fewview(*arguments):
    """The CPU seconds of the command and of all its processes, which are looked at once a second."""
    print("$ fewview", *arguments, flush=True)
    process, seconds = psutil.Popen([sys.executable, "-m", "fewview", *map(str, arguments)]), {}
    while process.poll() is None:
        with suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                seconds[each.pid] = sum(each.cpu_times()[:2])
        time.sleep(1)
    if process.returncode:
        raise SystemExit(process.returncode)
    return sum(seconds.values())


def read(file):
    return {frame: rows[["x", "y"]].to_numpy() for frame, rows in pd.read_csv(file).groupby("frame")}


def report(what, truth, found, frames):
    counts = count_frames(truth, found, frames[0], frames[-1], MATCH_METRES)
    print(f"{what}: MODA {counts.moda:.1f}, precision {counts.precision:.1f}, recall {counts.recall:.1f}")


def clustered_feet(rig, boxes):
    """The simple way: the sure boxes' feet on the floor, where two cameras agree within a metre."""
    own = [
        on_floor(camera, feet(found[found[:, 4] > 0.85]))
        for camera, found in zip(rig.cameras, boxes, strict=True)
    ]
    places, cameras = np.concatenate(own), np.repeat(range(len(own)), [len(each) for each in own])
    places, cameras = (each[np.isfinite(places[:, 0])] for each in (places, cameras))
    groups = fclusterdata(places, 1.0, "distance", method="average") if len(places) > 1 else []
    agreed = [group for group in set(groups) if len(set(cameras[groups == group])) > 1]
    found = np.array([np.median(places[groups == group], axis=0) for group in agreed]).reshape(-1, 2)
    return found[rig.ground.contains(found)]


def label(folder, out, truth):
    site = open_site(Source.open(folder))
    frames = site.frames.numbers
    if not (out / "people.csv").exists():
        seconds = fewview("label", folder, *["--out", out] * (out != folder))
        print(f"{seconds / len(frames) / len(site.rig.cameras):.2f} s of a core an image, with the start")
    report(f"{folder.name}, label", truth, read(out / "people.csv"), frames)
    boxes = stored_boxes(Location.of(out) / CACHE, frames)
    simple = {frame: clustered_feet(site.rig, found) for frame, found in boxes.items()}
    report(f"{folder.name}, clustered feet", truth, simple, frames)


def main(data, work, keys):
    multiviewx = data / "calibrated" / "MultiviewX"
    people = read_annotations(open_site(Source.open(multiviewx))).people
    label(multiviewx, work / "multiviewx", {frame: positions(each) for frame, each in people.items()})

    site, rig, run = work / "site", work / "rig", work / "run"
    if not site.exists():
        maker = Path(__file__).with_name("terrace_site.py")
        subprocess.run([sys.executable, maker, data / "terrace", site], check=True)
    truth = read(work / "site-truth" / "people.csv")
    fewview("calibrate", site)
    label(site, site, truth)
    fewview("prepare", site, rig, "--test-share", 0.25)
    fewview("train", "detect", "--data", rig, "--out", run, *keys)
    fewview("predict", run, site, "--out", work / "people.csv", "--video", work / "people.mp4")

    store = Store.open(rig)
    test = [int(store.names[row]) for row in store.split("test")]
    advice = json.loads((run / "results.json").read_text())["advice"]
    print(f"The advice: cameras {advice['cameras']}, certain: {advice['certain']}")
    report("Test frames, the labels themselves", truth, read(site / "people.csv"), test)
    report("Test frames, as the run predicts unasked", truth, read(work / "people.csv"), test)
    for option, value in [("--views", "all"), ("--cameras", "advised")]:
        fewview("predict", run, rig, "--split", "test", option, value, "--out", work / f"{value}.csv")
        report(f"Test frames, {option} {value}", truth, read(work / f"{value}.csv"), test)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
