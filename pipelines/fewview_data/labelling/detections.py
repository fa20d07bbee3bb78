"""Running a person detector over a site's frames. Its boxes are kept in a store, so a killed run goes on."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fewview_base.errors import InputError
from fewview_data.files.location import OWN_PREFIX, Location
from fewview_data.fill import Job
from fewview_data.labelling.body import Body, expected_boxes
from fewview_data.labelling.fusion import Boxes
from fewview_data.rigs.frames.reader import ViewReader
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.labels import move_boxes
from fewview_data.rigs.projection import PERSON_METRES, resize_matrix, stretch
from fewview_data.rigs.site import Site
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Item, Row
from fewview_render.camera import Camera
from fewview_render.codec import coloured

CACHE = f"{OWN_PREFIX}detections"
COLUMN = "detections"
USUAL_FRAMES = 600
USUAL_SIZE = (432, 540)  # with fewer pixels, the detector misses people however large they are
PERSON_PIXELS = 96
HEADROOM = 1.5  # times a person's height, above which a picture is cut off
STEP_PIXELS = 32  # so that a small change to the calibration leaves the kept boxes valid
LIKE_RENDERING = (2500, 2500)  # an image is as much work as rendering one of this size


@dataclass(frozen=True)
class Detector:
    name: str
    detect: Callable[[np.ndarray], np.ndarray]
    """Runs on the workers, and gives rows of xmin, ymin, xmax, ymax and score for an RGB image."""
    most_pixels: int
    version: str = ""
    """Changes when the same image would give other boxes."""


class Framing(NamedTuple):
    """What the detector is shown of a camera's pictures."""

    original: tuple[int, int]
    top: int
    """Rows above this one show nobody who stands on the ground."""
    size: tuple[int, int]


def framing(camera: Camera, ground: Ground, most_pixels: int) -> Framing:
    """Large enough for the people at the far end, as far as `most_pixels` allows."""
    places = np.stack(np.meshgrid(np.linspace(*ground.x, 60), np.linspace(*ground.y, 60)), -1).reshape(-1, 2)
    usual, tall = (
        expected_boxes(camera, places, PERSON_METRES * times, Body.reach) for times in (1, HEADROOM)
    )
    if not (seen := usual[:, 5] > 0).any():
        raise InputError(
            f"Camera {camera.name} sees none of the ground. Check its calibration, and the ground"
        )
    top = int(max(tall[seen, 1].min(), 0)) // STEP_PIXELS * STEP_PIXELS
    shape = np.array([camera.height - top, camera.width])
    wanted = shape.prod() * (PERSON_PIXELS / np.quantile(usual[seen, 4], 0.1)) ** 2
    pixels = min(max(wanted, math.prod(USUAL_SIZE)), most_pixels)
    steps = np.maximum(np.rint(shape * math.sqrt(pixels / shape.prod()) / STEP_PIXELS), 1)
    height, width = (int(STEP_PIXELS * side) for side in steps)
    return Framing((camera.height, camera.width), top, (height, width))


def frames_to_label(site: Site, every: int | None) -> tuple[list[int], list[str]]:
    """The frames, and a note if the footage is thinned unasked. Neighbouring frames teach little."""
    step = every or math.ceil(len(site.frames.numbers) / USUAL_FRAMES)
    if not (frames := site.frames.every(step)):
        raise InputError(f"{site.source.root}: --every {step} keeps none of the frames")
    thinned = f"One frame in {step:,} is labelled, {len(frames):,} in all; --every N changes that"
    return frames, [thinned] if step > 1 and not every else []


def detection_job(site: Site, frames: Sequence[int], detector: Detector) -> Job:
    framings = [framing(camera, site.rig.ground, detector.most_pixels) for camera in site.rig.cameras]
    items = []
    for frame in frames:
        views = site.frames.views(frame)
        files = tuple(view if isinstance(view, str) else view.video.path for view in views if view)
        items.append(Item(str(frame), files, payload=(views, framings, detector.name, detector.version)))
    # The store holds no images. Its size and cameras only tell how much work an item is.
    names = [camera.name for camera in site.rig.cameras]
    manifest = Manifest(kind="frames", size=LIKE_RENDERING, cameras=names, ordered=False)
    make = functools.partial(_detect_frame, ViewReader(site.source), detector.detect)
    columns = {COLUMN: pa.list_(pa.list_(pa.float32()))}
    return Job(site.source, manifest, items, make, columns, activity="Finding people", wants_gpu=True)


def stored_boxes(cache: Location, frames: Sequence[int]) -> dict[int, Boxes]:
    """For those of the frames that the store holds, and of which any camera had a picture."""
    store, wanted = Store.open(cache), set(frames)
    return {
        int(name): [None if found is None else np.reshape(found, (-1, 5)) for found in cameras]
        for name, cameras in zip(store.names, store.column(COLUMN), strict=True)
        if int(name) in wanted and any(found is not None for found in cameras)
    }


def _detect_frame(reader: ViewReader, detect: Callable[[np.ndarray], np.ndarray], item: Item) -> Row:
    found: list[list[float] | None] = []
    for view, (original, top, size) in zip(*item.payload[:2], strict=True):
        if (image := reader.read(view)) is None:
            found.append(None)
            continue
        if image.shape[:2] != original:
            raise InputError(
                f"{view}: not the size of its camera's first image, and a calibration fits one size"
            )
        boxes = detect(coloured(stretch(image[top:], size)))
        boxes[:, :4] = move_boxes(boxes[:, :4], resize_matrix(size, image[top:].shape[:2]))
        boxes[:, [1, 3]] += top
        found.append(boxes.ravel().tolist())
    return Row([None] * len(found), columns={COLUMN: found})
