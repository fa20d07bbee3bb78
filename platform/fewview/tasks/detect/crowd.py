"""A generated crowd, drawn through any rig into a `rig.yaml` folder. It stands in for footage in demos."""

import csv
import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
import numpy as np

from fewview.tasks.detect.figures import figure, floor, joined
from fewview_base.progress import progress
from fewview_data.rigs.annotations.people import BOX_COLUMNS, PEOPLE_COLUMNS
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import in_frame, project
from fewview_data.rigs.rig import Rig
from fewview_data.rigs.rig_file import RIG_FILE, format_rig_file
from fewview_render.camera import Camera
from fewview_render.codec import encode_jpeg
from fewview_render.geometry import Mesh
from fewview_render.raster import draw

SKY = (190, 205, 220)
ELBOW_ROOM_METRES = 0.8


def hall_rig() -> Rig:
    """A hall of 12 × 6 m. No camera sees all of it, so the right next one depends on where the crowd is."""
    aims = {
        "west": ((-2.0, 3.0), (4.0, 3.0)),
        "east": ((14.0, 3.0), (8.0, 3.0)),
        "south-west": ((3.0, -3.0), (2.5, 3.0)),
        "south-east": ((9.0, -3.0), (9.5, 3.0)),
        "north": ((6.0, 9.0), (6.0, 3.0)),
    }
    cameras = [
        Camera.looking_at(name, 160, 112, 150, (*place, 3.5), (*aim, 0.6))
        for name, (place, aim) in aims.items()
    ]
    return Rig(Ground((0.0, 12.0), (0.0, 6.0), 0.05), cameras)


def write_crowd(folder: Path, frames: int = 120, seed: int = 0) -> None:
    """In each frame, up to eight people gather around some spot."""
    rig, rng = hall_rig(), np.random.default_rng(seed)
    write_frames(folder, rig, {frame: gathering(rig.ground, rng) for frame in range(frames)}, seed)


def write_frames(folder: Path, rig: Rig, frames: Mapping[int, np.ndarray], seed: int = 0) -> None:
    """Draw people at the given positions, [n, 2] in metres for each frame."""
    rng, tiles = np.random.default_rng(seed), floor(rig.ground)
    painters = [_painter(camera) for camera in rig.cameras]
    for camera in rig.cameras:
        (folder / camera.name).mkdir(parents=True, exist_ok=True)
    people, boxes = [], []
    with progress("Drawing a crowd", len(frames)) as advance:
        for frame, positions in frames.items():
            figures = [figure(position, rng) for position in positions]
            people += [(frame, person, *position) for person, position in enumerate(positions.tolist())]
            scene = joined([tiles, *figures])
            for camera, paint in zip(rig.cameras, painters, strict=True):
                (folder / camera.name / f"{frame}.jpg").write_bytes(encode_jpeg(paint(scene)))
                for person, mesh in enumerate(figures):
                    pixels = project(camera, mesh.vertices)
                    if np.isfinite(pixels).all() and in_frame(camera, pixels).any():
                        corners = np.append(pixels.min(axis=0), pixels.max(axis=0)).round(1)
                        boxes.append((frame, person, camera.name, *corners.tolist()))
            advance()
    for name, rows in {"people.csv": [PEOPLE_COLUMNS, *people], "boxes.csv": [BOX_COLUMNS, *boxes]}.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    (folder / RIG_FILE).write_text(format_rig_file(rig), encoding="utf-8")


def gathering(ground: Ground, rng: np.random.Generator) -> np.ndarray:
    spot = rng.uniform(*np.transpose([ground.x, ground.y]))
    offers = rng.normal(spot, 1.5, (40, 2)).round(3)
    placed: list[np.ndarray] = []
    for position in offers[ground.contains(offers)]:
        if all(np.hypot(*(position - other)) > ELBOW_ROOM_METRES for other in placed):
            placed.append(position)
    return np.array(placed[: rng.integers(3, 9)]).reshape(-1, 2)


def _painter(camera: Camera) -> Callable[[Mesh], np.ndarray]:
    """The rasteriser knows no lens, so it draws a wider pinhole view, which is then bent."""
    if camera.distortion is None:
        return lambda scene: draw(scene, camera, SKY)
    pixels = np.indices((camera.width, camera.height), np.float32).T.reshape(-1, 1, 2)
    straight = cv2.undistortPoints(pixels, camera.K, camera.distortion, P=camera.K)
    size = np.array([camera.width, camera.height])
    straight = straight.reshape(camera.height, camera.width, 2).clip(-size, 2 * size)
    corner = np.floor(straight.min(axis=(0, 1)))
    width, height = (straight.max(axis=(0, 1)) - corner + 2).astype(int).tolist()
    K = camera.K.copy()
    K[:2, 2] -= corner
    pinhole = dataclasses.replace(camera, width=width, height=height, K=K, distortion=None)
    lookup = (straight - corner).astype(np.float32)
    return lambda scene: cv2.remap(draw(scene, pinhole, SKY), lookup, None, cv2.INTER_LINEAR)
