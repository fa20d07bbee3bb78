"""`fewview prepare` on 1080p H.264 against an OpenCV loop that reads, resizes and saves each frame.

    python benchmarks/prepare_video.py MULTIVIEWX WORK [--seconds 12] [--every 1] [--memory]

Two cameras film a slow fade between two of MultiviewX's frames, with sensor noise, at 25 frames a second and
6 Mbit/s. --memory compares the peak memory with that for videos ten times as long.
"""

import argparse
import resource
import shutil
import sys
import tempfile
from pathlib import Path

import av
import cv2
import numpy as np
from common import print_ratio, run_measured
from terrace_site import write_video

from fewview_data.files.source import Source
from fewview_data.rigs.rig import Rig
from fewview_data.rigs.rig_file import format_rig_file
from fewview_data.rigs.site import open_site

RATE, CLIP_SECONDS, CAMERAS, TARGET = 25, 2, 2, 2
OPENCV_LOOP = """
import sys, cv2
for number, path in enumerate(sys.argv[3:]):
    video, frame = cv2.VideoCapture(path), 0
    while video.grab():
        if frame % int(sys.argv[2]) == 0:
            cv2.imwrite(f"{sys.argv[1]}/{number}-{frame}.jpg", cv2.resize(video.retrieve()[1], (1280, 720)))
        frame += 1
"""


def write_clip(path: Path, images: list[Path]) -> None:
    first, second = (cv2.imread(str(image), cv2.IMREAD_COLOR_RGB) for image in images[:2])
    noise = np.random.default_rng(0).integers(0, 5, (1080 + RATE * CLIP_SECONDS, 1920, 3), np.uint8)
    shares = enumerate(np.linspace(0, 1, RATE * CLIP_SECONDS))
    frames = (
        cv2.add(cv2.addWeighted(first, 1 - share, second, share, 0), noise[n**2 % 47 :][:1080])
        for n, share in shares
    )
    colours = {"colorspace": "bt709", "color_range": "tv"}
    write_video(path, frames, RATE, b="6M", preset="veryfast", **colours)


def repeat(clip: Path, path: Path, times: int) -> None:
    with av.open(str(path), "w") as longer:
        for turn in range(times):
            with av.open(str(clip)) as short:
                stream = longer.streams[0] if turn else longer.add_stream_from_template(short.streams[0])
                for packet in short.demux():
                    if packet.size:
                        later = round(turn * CLIP_SECONDS / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + later, packet.dts + later, stream
                        longer.mux(packet)


def make_site(data: Path, work: Path, seconds: int) -> Path:
    site, rig = work / f"site-{seconds}", open_site(Source.open(data)).rig
    site.mkdir(parents=True, exist_ok=True)
    (site / "rig.yaml").write_text(format_rig_file(Rig(rig.ground, rig.cameras[:CAMERAS])))
    for camera in rig.cameras[:CAMERAS]:
        if not (clip := work / f"{camera.name}.mp4").exists():
            write_clip(clip, sorted((data / "Image_subsets" / camera.name).iterdir()))
        repeat(clip, site / clip.name, seconds // CLIP_SECONDS)
    return site


def measured(*command: object) -> tuple[float, float, int]:
    """Wall seconds, CPU seconds and peak memory."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall, peak = run_measured([sys.executable, *command])
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seconds", type=int, default=12)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        site, store = make_site(options.data, options.work, options.seconds), Path(scratch) / "store"
        wall, cpu, peak = measured("-m", "fewview", "prepare", site, store, "--every", options.every)
        if options.memory:
            shutil.rmtree(store)
            longer = make_site(options.data, options.work, 10 * options.seconds)
            high = measured("-m", "fewview", "prepare", longer, store, "--every", options.every)[2]
            print(
                f"Peak memory: {peak / 1e6:.0f} MB, and {high / 1e6:.0f} MB at ten times the length, "
                f"{high / peak:.2f}x (target 1.2x)"
            )
            return
        images = CAMERAS * RATE * options.seconds
        peer_wall, peer_cpu, _ = measured("-c", OPENCV_LOOP, scratch, options.every, *site.glob("*.mp4"))
        print_ratio(
            f"Whole command per frame of video, {images:,} frames", wall / images, peer_wall / images, TARGET
        )
        print(f"CPU time per frame: {cpu / images * 1e3:.1f} ms against {peer_cpu / images * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
