"""The user's own boxes, in place of the detector's, gathered into the site's frames."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.labelling.box_formats import FORMATS, BoxRow
from fewview_data.labelling.fusion import Boxes
from fewview_data.rigs.annotations.tables import MAX_BYTES
from fewview_data.rigs.site import Site
from fewview_render.camera import Camera

MOST_BOXES = 1000  # in one picture
LEAST_SCORE = 0.25
MOSTLY_INSIDE = 0.8
NAMED_FILES = 4


def read_box_files(
    site: Site, sources: Sequence[Source], every: int = 1
) -> tuple[dict[int, Boxes], str, list[str]]:
    """The boxes of each frame that the files mention, what to call their origin, and notes."""
    listed: dict[int, dict[int, list[tuple[float, ...]]]] = defaultdict(dict)  # by camera and frame
    origins: dict[int, str] = {}
    whole = set()  # the cameras whose files leave out a picture with nobody in it
    parsed = _parsed(site, sources)
    for name, entries, lists_empty in parsed:
        for camera, frame, box in entries:
            if origins.setdefault(camera, name) != name:
                raise InputError(
                    f"{name} and {origins[camera]} both hold boxes of camera "
                    f"{site.rig.cameras[camera].name}; give only one of them"
                )
            listed[camera].setdefault(frame, []).extend([box] if box else [])
            whole.update([] if lists_empty else [camera])
    cameras = site.rig.cameras
    found = {number: _checked(cameras[number], listed[number], origins[number]) for number in origins}
    mentioned = {frame for frames in found.values() for frame in frames}
    notes = [
        f"Camera {camera.name} has no boxes, and is not used"
        for number, camera in enumerate(cameras)
        if number not in found
    ]
    if unknown := sorted(mentioned - set(site.frames.numbers)):
        notes.append(f"{len(unknown):,} frames have boxes but no images and are left out, first {unknown[0]}")

    def boxes(frame: int) -> Boxes:
        return [
            found.get(camera, {}).get(frame, np.empty((0, 5)) if camera in whole else None) if view else None
            for camera, view in enumerate(site.frames.views(frame))
        ]

    names = sorted({name.rpartition("/")[2] for name in origins.values()})
    origin = ", ".join(names[:NAMED_FILES]) + ", …" * (len(names) > NAMED_FILES)
    if not (frames := [frame for frame in site.frames.every(every) if frame in mentioned]):
        raise InputError(f"{origin or parsed[0][0]}: no box is in any of the frames to label")
    return {frame: boxes(frame) for frame in frames}, f"the boxes in {origin}", notes


def _parsed(site: Site, sources: Sequence[Source]) -> list[tuple[str, list[BoxRow], bool]]:
    parsed = []
    for source in sources:
        suffixes = {path: path.rpartition(".")[2].lower() for path in source.files}
        if not FORMATS.keys() & suffixes.values():
            where = source.describe(next(iter(suffixes))) if len(suffixes) == 1 else source.root
            raise InputError(f"{where}: boxes must be in a .csv, a MOT .txt or a COCO .json file")
        for path, suffix in suffixes.items():
            if suffix in FORMATS:
                name = source.describe(path)
                entries = list(FORMATS[suffix](source.read(path, MAX_BYTES), name, site))
                parsed.append((name, entries, suffix == "json"))
    return parsed


def _checked(camera: Camera, frames: dict[int, list[tuple[float, ...]]], name: str) -> dict[int, np.ndarray]:
    """Cut to the image, and scored so that this detector's usual box counts in full."""
    if crowded := [frame for frame, boxes in frames.items() if len(boxes) > MOST_BOXES]:
        raise InputError(f"{name}: frame {crowded[0]} passes the limit of {MOST_BOXES:,} boxes for a camera")
    boxes = np.array([box for each in frames.values() for box in each]).reshape(-1, 5)
    owners = np.repeat(np.arange(len(frames)), [len(each) for each in frames.values()])
    size = (camera.width, camera.height)
    middles = (boxes[:, :2] + boxes[:, 2:4]) / 2
    if len(boxes) and (
        np.abs(boxes[:, :4]).max() <= 2 or (middles < size).all(axis=1).mean() < MOSTLY_INSIDE
    ):
        raise InputError(
            f"{name}: the boxes are not in the pixels of camera {camera.name}'s {size[0]}×{size[1]} pictures"
        )
    if not (0 <= boxes[:, 4].min(initial=0) <= boxes[:, 4].max(initial=0) <= 1):
        boxes[:, 4] = 1  # these are no probabilities
    boxes[:, :4] = np.clip(boxes[:, :4], -0.5, np.tile(size, 2) - 0.5)
    kept = (boxes[:, 4] >= LEAST_SCORE) & (boxes[:, 2:4] > boxes[:, :2]).all(axis=1)
    boxes, owners = boxes[kept], owners[kept]
    boxes[:, 4] = np.minimum(boxes[:, 4] / (np.median(boxes[:, 4]) if len(boxes) else 1), 1)
    return dict(zip(frames, np.split(boxes, np.searchsorted(owners, range(1, len(frames)))), strict=True))
