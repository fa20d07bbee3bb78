"""A rig's folder as a job for the pipeline that fills stores."""

import dataclasses
import functools

import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.fill import Job
from fewview_data.rigs.checks import find_problems
from fewview_data.rigs.folders import find_file
from fewview_data.rigs.labels import COLUMNS, resize_boxes, to_columns
from fewview_data.rigs.own import RIG_FILE, read_own_rig
from fewview_data.rigs.projection import coverage, resized, stretch
from fewview_data.rigs.published import identify, read_published
from fewview_data.rigs.rig import Recording, Rig
from fewview_data.sources.photos import photo_size
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Item, Row
from fewview_render.camera import Camera
from fewview_render.codec import decode_image, encode_image, encode_jpeg

LARGEST_DEFAULT = (720, 1280)
TEST_SHARE = 0.1
JPEG_START = b"\xff\xd8"


def is_rig(source: Source) -> bool:
    """Also for a rig that lacks its calibration, so that this is what the user hears."""
    return any(find_file(source, name) for name in (RIG_FILE, "people.csv")) or any(
        path.lower().startswith(("calibrations/", "image_subsets/")) for path in source.files
    )


def read_recording(source: Source) -> Recording:
    if rig_file := find_file(source, RIG_FILE):
        return read_own_rig(source, rig_file)
    if data_set := identify(source):
        return read_published(source, data_set)
    raise InputError(
        f"{source.root}: the calibration is missing. Add {RIG_FILE}, or Wildtrack's or MultiviewX's "
        "calibrations folder"
    )


def rig_job(source: Source, size: tuple[int, int] | None, test_share: float | None) -> Job:
    recording = read_recording(source)
    rig, labelled = recording.rig, recording.people or {}
    problems = find_problems(rig, [person for people in labelled.values() for person in people])
    masks = [coverage(camera, rig.ground) for camera in rig.cameras]
    for camera, mask in zip(rig.cameras, masks, strict=True):
        if not mask.any():
            hints = [problem for problem in problems if problem.startswith(f"Camera {camera.name}:")]
            advice = " ".join(hints) or "Check its rvec and tvec, and the ground's x and y."
            raise InputError(f"{source.root}: camera {camera.name} sees none of the ground. {advice}")

    size = size or _default_size(rig)
    sizes = [(camera.height, camera.width) for camera in rig.cameras]
    manifest = Manifest(
        kind="frames",
        size=size,
        cameras=[resized(camera, *size) for camera in rig.cameras],
        settings={"ground": dataclasses.asdict(rig.ground), "source_sizes": sizes},
        test_share=TEST_SHARE if test_share is None else test_share,
    )
    items = []
    for frame, files in recording.images.items():
        people = resize_boxes(labelled[frame], sizes, [size] * len(sizes)) if frame in labelled else None
        items.append(Item(str(frame), tuple(filter(None, files)), columns=to_columns(people), payload=files))
    return Job(
        source,
        manifest,
        items,
        functools.partial(_make_frame, source, rig.cameras, size),
        COLUMNS,
        files={
            coverage_file(number): encode_image(np.uint8(255) * mask) for number, mask in enumerate(masks)
        },
        notes=[*recording.notes, *_gaps(recording), *problems],
    )


def coverage_file(camera: int) -> str:
    return f"coverage/{camera}.png"


def _default_size(rig: Rig) -> tuple[int, int]:
    """That of the largest camera, shrunk to no more pixels than the paper uses."""
    largest = max(rig.cameras, key=lambda camera: camera.width * camera.height)
    scale = min(1, np.sqrt(np.prod(LARGEST_DEFAULT) / (largest.width * largest.height)))
    return round(largest.height * scale), round(largest.width * scale)


def _gaps(recording: Recording) -> list[str]:
    notes = []
    for number, camera in enumerate(recording.rig.cameras):
        if lacking := [frame for frame, files in recording.images.items() if files[number] is None]:
            notes.append(f"Camera {camera.name} has no image in {len(lacking):,} frames, first {lacking[0]}")
    if unseen := sorted((recording.people or {}).keys() - recording.images.keys()):
        notes.append(f"{len(unseen):,} labelled frames have no images and are left out, first {unseen[0]}")
    return notes


def _make_frame(source: Source, cameras: list[Camera], size: tuple[int, int], item: Item) -> Row:
    files = zip(item.payload, cameras, strict=True)
    return Row([path and _make_view(source.read(path), path, camera, size) for path, camera in files])


def _make_view(content: bytes, path: str, camera: Camera, size: tuple[int, int]) -> bytes:
    height, width = photo_size(content, path)
    if (height, width) != (camera.height, camera.width):
        raise InputError(
            f"{path}: {width}×{height}, but camera {camera.name}'s first image is "
            f"{camera.width}×{camera.height}, and a calibration fits one size"
        )
    try:
        image = decode_image(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if (height, width) == size and content.startswith(JPEG_START):
        return content  # encoding it again would only lose detail
    return encode_jpeg(stretch(image, size))
