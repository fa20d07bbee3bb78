"""Tripods, posters and dummies: what is taken for a person in one place, and never changes.

Staying in one place is not enough, since people queue at a till. Its pixels must be the background's too.
"""

from collections.abc import Mapping
from contextlib import suppress

import cv2
import numpy as np

from fewview_base.errors import InputError
from fewview_base.spacing import evenly_spaced
from fewview_data.labelling.fusion import Boxes
from fewview_data.labelling.overlap import overlaps
from fewview_data.rigs.frames.reader import ViewReader
from fewview_data.rigs.site import Site
from fewview_render.codec import coloured

LEAST_FRAMES, LOOKED_AT = 16, 48
SAME_PLACE_IOU = 0.7
LEAST_SHARE = 0.08
PATCH = (12, 24)  # width and height; so coarse that noise and compression average out
UNCHANGED_LEVELS = 5.0


def without_still(site: Site, frames: Mapping[int, Boxes]) -> tuple[dict[int, Boxes], list[str]]:
    """The frames without the boxes of still objects, and a note on each object."""
    kept, notes = {frame: list(boxes) for frame, boxes in frames.items()}, []
    for number, camera in enumerate(site.rig.cameras):
        own = {frame: found for frame, boxes in frames.items() if (found := boxes[number]) is not None}
        images = _grey_images(site, number, list(own))
        for place in still_places(list(images.values()), [own[frame] for frame in images]):
            same = {frame: overlaps(place, found) >= SAME_PLACE_IOU for frame, found in own.items()}
            own = {frame: found[~same[frame]] for frame, found in own.items()}
            x, y = (place[:2] + place[2:4]) / 2
            notes.append(
                f"Camera {camera.name}: what stands at pixel ({x:.0f}, {y:.0f}) never moves, so its "
                f"{sum(map(np.sum, same.values())):,} boxes are left out. If it is a person, give "
                "--keep-still"
            )
        for frame, found in own.items():
            kept[frame][number] = found
    return dict(kept), notes


def _grey_images(site: Site, camera: int, frames: list[int]) -> dict[int, np.ndarray]:
    """Of a few of the frames, spread over the footage."""
    images, size = {}, (site.rig.cameras[camera].height, site.rig.cameras[camera].width)
    with ViewReader(site.source) as reader:
        for place in evenly_spaced(LOOKED_AT, len(frames)) if len(frames) >= LEAST_FRAMES else ():
            with suppress(InputError):  # `prepare` names a damaged image
                if (image := reader.read(site.frames.views(frames[place])[camera], size)) is not None:
                    images[frames[place]] = cv2.cvtColor(coloured(image), cv2.COLOR_RGB2GRAY)
    return images


def still_places(images: list[np.ndarray], found: list[np.ndarray]) -> list[np.ndarray]:
    """The box of each still object, from one camera's grey images over the whole footage, and their boxes."""
    if len(images) < LEAST_FRAMES:
        return []
    background = np.median(images, axis=0, overwrite_input=True).astype(np.uint8)
    boxes = [
        (box, _unchanged(image, background, box))
        for image, own in zip(images, found, strict=True)
        for box in own
    ]
    left = np.array([box for box, unchanged in boxes if unchanged]).reshape(-1, 5)
    # Where hardly anything changes, the pixels tell nothing, and a box must be there most of the time.
    least = max(3, len(images) * (0.5 if len(left) > 0.8 * len(boxes) else LEAST_SHARE))
    quarter, frames = len(images) // 4, list(zip(images, found, strict=True))
    places = []
    while len(left) >= least:
        same = max((overlaps(box, left) >= SAME_PLACE_IOU for box in left), key=np.sum)
        if same.sum() < least:
            break
        place, left = np.median(left[same], axis=0), left[~same]
        if not any(_absent(place, background, end) for end in (frames[:quarter], frames[-quarter:])):
            places.append(place)  # and not someone who came, or went
    return places


def _absent(place: np.ndarray, background: np.ndarray, frames: list[tuple[np.ndarray, np.ndarray]]) -> bool:
    """Whether the object is in none of these images, although nobody hides its place in one of them."""
    shares = [overlaps(place, boxes) for _, boxes in frames]
    in_view = any(((share == 0) | (share >= SAME_PLACE_IOU)).all() for share in shares)
    return in_view and not any(_unchanged(image, background, place) for image, _ in frames)


def _unchanged(image: np.ndarray, background: np.ndarray, box: np.ndarray) -> bool:
    """Whether the box shows the background, in brighter or dimmer light."""
    left, top, right, bottom = np.maximum(box[:4].round(), 0).astype(int)
    crops = [each[top : bottom + 1, left : right + 1] for each in (image, background)]
    if not crops[0].size:
        return False
    now, usual = (cv2.resize(crop, PATCH, interpolation=cv2.INTER_AREA) + 1.0 for crop in crops)
    return bool(np.abs(now * (usual.mean() / now.mean()) - usual).mean() < UNCHANGED_LEVELS)
