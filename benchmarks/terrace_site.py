"""Terrace as a user would bring it: four H.264 videos, and six floor points a camera with 1 px of noise.

    python benchmarks/terrace_site.py TERRACE SITE [--seed 0]

Frame n of the videos is Terrace's nth image. The true labels, numbered so, go beside the site, in SITE-truth.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
import pandas as pd
import yaml

from fewview_data.files.source import Source
from fewview_data.rigs.frames.reader import ViewReader
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import at_height, coverage, project
from fewview_data.rigs.site import open_site
from fewview_render.camera import Camera

RATE = 3  # Terrace's images are a third of a second apart


def floor_points(camera: Camera, ground: Ground, rng: np.random.Generator, choices: int = 8) -> np.ndarray:
    """Six rows of u, v, x, y. Each is the one of `choices` random places that lies furthest from the rest."""
    places = ground.centres()[coverage(camera, ground)].round(2)
    chosen = rng.choice(places, 1)
    while len(chosen) < 6:
        offered = rng.choice(places, choices)
        apart = np.linalg.norm(offered[:, None] - chosen, axis=-1).min(axis=1)
        chosen = np.vstack([chosen, offered[apart.argmax()]])
    pixels = project(camera, at_height(chosen, 0)) + rng.normal(0, 1, chosen.shape)
    return np.hstack([pixels.round(1), chosen])


def write_video(path: Path, images: Iterable[np.ndarray], rate: int, **options: str) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, options=options)
        for number, image in enumerate(images):
            if not number:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("terrace", type=Path)
    parser.add_argument("site", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    terrace, rng = open_site(Source.open(options.terrace)), np.random.default_rng(options.seed)
    ground, frames = terrace.rig.ground, terrace.frames
    truth = options.site.with_name(f"{options.site.name}-truth")
    for folder in (options.site, truth):
        folder.mkdir(parents=True, exist_ok=True)

    cameras = {}
    with ViewReader(terrace.source) as reader:
        for number, camera in enumerate(terrace.rig.cameras):
            images = (reader.read(frames.views(frame)[number]) for frame in frames.numbers)
            write_video(
                options.site / f"{camera.name}.mp4", images, RATE, crf="18", preset="veryfast", g="30"
            )
            cameras[camera.name] = {"points": floor_points(camera, ground, rng).tolist()}
    rig = {"ground": {"x": list(ground.x), "y": list(ground.y), "cell": ground.cell}, "cameras": cameras}
    (options.site / "rig.yaml").write_text(yaml.safe_dump(rig, default_flow_style=None, sort_keys=False))

    for name in ("people.csv", "boxes.csv"):
        table = pd.read_csv(options.terrace / name)
        table["frame"] = np.searchsorted(frames.numbers, table["frame"])
        table.to_csv(truth / name, index=False)


if __name__ == "__main__":
    main()
