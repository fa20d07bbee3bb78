"""A rig's folder as a job for the pipeline that fills stores."""

import dataclasses
import functools
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.fill import Job
from fewview_data.rigs.annotations.people import Annotations, read_annotations
from fewview_data.rigs.checks import find_problems
from fewview_data.rigs.frames.reader import View, ViewReader, keyframe_of, read_image
from fewview_data.rigs.labels import COLUMNS, resize_boxes, to_columns
from fewview_data.rigs.projection import coverage, resized, stretch
from fewview_data.rigs.rig import Rig
from fewview_data.rigs.site import Site, open_site
from fewview_data.sources.levels import Scale
from fewview_data.sources.photos import photo_size
from fewview_data.store.manifest import Levels, Manifest
from fewview_data.store.samples import Item, Row
from fewview_render.camera import Camera
from fewview_render.codec import encode_image, encode_jpeg

LARGEST_DEFAULT = (720, 1280)
TEST_SHARE = 0.1
VIDEO_QUALITY = 90  # a video has already lost what a higher one would keep
JPEG_START = b"\xff\xd8"


def rig_job(
    source: Source,
    size: tuple[int, int] | None,
    test_share: float | None,
    every: int = 1,
    stored: Collection[str] = (),
    levels: Levels | None = None,
    earlier: Manifest | None = None,
) -> Job:
    """The frames that are `stored` already are always offered, so that none keeps labels that are gone."""
    site = open_site(source)
    rig, labels = site.rig, read_annotations(site)
    problems = find_problems(rig, [person for people in labels.people.values() for person in people])
    masks = [coverage(camera, rig.ground) for camera in rig.cameras]
    for camera, mask in zip(rig.cameras, masks, strict=True):
        if not mask.any():
            hints = [problem for problem in problems if problem.startswith(f"Camera {camera.name}:")]
            advice = " ".join(hints) or "Check its calibration, and the ground's x and y."
            raise InputError(f"{source.root}: camera {camera.name} sees none of the ground. {advice}")

    size = size or _default_size(rig)
    sizes = [(camera.height, camera.width) for camera in rig.cameras]
    settings = {"ground": dataclasses.asdict(rig.ground), "source_sizes": sizes}
    items = [_item(site, labels, frame, size) for frame in _chosen_frames(site, labels, every, set(stored))]
    scale = Scale.for_store(source, [path for item in items for path in item.files], earlier, levels)
    manifest = Manifest(
        kind="frames",
        size=size,
        cameras=[resized(camera, *size) for camera in rig.cameras],
        settings=settings | ({"label_model": labels.model} if labels.model else {}),
        test_share=TEST_SHARE if test_share is None else test_share,
        levels=scale.manifest_levels,
    )
    timed = "time" in items[0].columns
    return Job(
        source,
        manifest,
        items,
        functools.partial(_make_frame, ViewReader(source, scale=scale), rig.cameras, size),
        COLUMNS | ({"time": pa.float64()} if timed else {}),
        files={
            coverage_file(number): encode_image(np.uint8(255) * mask) for number, mask in enumerate(masks)
        },
        notes=[*site.notes, *labels.notes, *_left_out(site, labels), *scale.notes(), *problems],
        stays_local=timed,
    )


def coverage_file(camera: int) -> str:
    return f"coverage/{camera}.png"


def _default_size(rig: Rig) -> tuple[int, int]:
    """That of the largest camera, shrunk to no more pixels than the paper uses."""
    largest = max(rig.cameras, key=lambda camera: camera.width * camera.height)
    scale = min(1, np.sqrt(np.prod(LARGEST_DEFAULT) / (largest.width * largest.height)))
    return round(largest.height * scale), round(largest.width * scale)


def _chosen_frames(site: Site, labels: Annotations, every: int, stored: set[str]) -> list[int]:
    """Where the source lists its labelled frames, they may be few among very many, and are all we need."""
    chosen = set(site.frames.every(every))
    if labels.listed and not (chosen := chosen & labels.people.keys()):
        cause = f"--every {every} keeps none" if every > 1 else "the cameras recorded none"
        raise InputError(f"{site.source.root}: {cause} of the labelled frames")
    return [frame for frame in site.frames.numbers if frame in chosen or str(frame) in stored]


def _item(site: Site, labels: Annotations, frame: int, size: tuple[int, int]) -> Item:
    sizes = [(camera.height, camera.width) for camera in site.rig.cameras]
    people = labels.people.get(frame)
    columns = to_columns(people and resize_boxes(people, sizes, [size] * len(sizes)))
    if (time := site.frames.time(frame)) is not None:
        columns["time"] = time
    views = site.frames.views(frame)
    files = tuple(view if isinstance(view, str) else view.video.path for view in views if view)
    return Item(str(frame), files, columns=columns, payload=views, keyframe=keyframe_of(views))


def _left_out(site: Site, labels: Annotations) -> list[str]:
    notes = []
    recorded = set(site.frames.numbers)
    if unseen := sorted(labels.people.keys() - recorded):
        notes.append(f"{len(unseen):,} labelled frames have no images and are left out, first {unseen[0]}")
    if labels.listed and (unlabelled := recorded - labels.people.keys()):
        notes.append(f"{len(unlabelled):,} frames are not labelled, and are left out")
    return notes


def _make_frame(reader: ViewReader, cameras: list[Camera], size: tuple[int, int], item: Item) -> Row:
    views = [_make_view(reader, *pair, size) for pair in zip(item.payload, cameras, strict=True)]
    if not any(views):
        raise InputError(f"frame {item.name} is damaged, and no other camera has it")
    return Row(views)


def _make_view(reader: ViewReader, view: View | None, camera: Camera, size: tuple[int, int]) -> bytes | None:
    if not isinstance(view, str):
        image = reader.read(view, size)
        return None if image is None else encode_jpeg(image, VIDEO_QUALITY)
    content = reader.source.read(view)
    height, width = photo_size(content, view)
    if (height, width) != (camera.height, camera.width):
        raise InputError(
            f"{view}: {width}×{height}, but camera {camera.name}'s first image is "
            f"{camera.width}×{camera.height}, and a calibration fits one size"
        )
    image = read_image(content, view, reader.scale)
    if (height, width) == size and content.startswith(JPEG_START):
        return content  # encoding it again would only lose detail
    return encode_jpeg(stretch(image, size))
