"""From every camera's boxes to numbered people on the ground."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewview_base.errors import WorkError
from fewview_base.progress import Progress, no_progress
from fewview_data.labelling.continuity import numbered
from fewview_data.labelling.fitting import fit_body
from fewview_data.labelling.fusion import Boxes, Fusion, Sighting
from fewview_data.labelling.overlap import softly_suppressed
from fewview_data.labelling.still import without_still
from fewview_data.rigs.labels import feet
from fewview_data.rigs.projection import on_floor
from fewview_data.rigs.rig import Person, Rig
from fewview_data.rigs.site import Site
from fewview_data.tracking import seconds_of

SURE_SCORE = 0.9
LEAST_BOXES = 20
LEAST_AGREEMENT = 90.0  # a camera that is a second late, or 70 cm out of place, falls below this


@dataclass(frozen=True)
class Labels:
    people: dict[int, list[Person]]
    heights: dict[str, float]
    """By camera, the typical person's height in metres."""
    agreement: dict[str, float | None]
    """By camera, the percentage of its sure boxes on the ground that became people; None with too few."""
    notes: list[str]

    def lines(self) -> Iterator[str]:
        for camera, height in self.heights.items():
            share = self.agreement[camera]
            agreed = "" if share is None else f", and {share:.0f}% of its boxes agree with the other cameras"
            yield f"Camera {camera}: people measure {height:.2f} m{agreed}"


def label_frames(
    site: Site, found: Mapping[int, Boxes], keep_still: bool = False, progress: Progress = no_progress
) -> Labels:
    if not found:
        raise WorkError("None of the frames could be read, so no labels were written")
    rig, notes = site.rig, list[str]()
    frames: dict[int, Boxes] = {
        frame: [None if own is None else softly_suppressed(own) for own in found[frame]]
        for frame in sorted(found)
    }
    if not keep_still:
        frames, notes = without_still(site, frames)
    boxes = list(frames.values())
    body = fit_body(rig, boxes)
    fusion, sightings = Fusion(rig, body), []
    with progress("Placing people", len(boxes)) as advance:
        for each in boxes:
            sightings.append(fusion(each))
            advance()
    positions = [np.array([each.position for each in seen]).reshape(-1, 2) for seen in sightings]
    if not any(rig.ground.contains(each).any() for each in positions):
        count = sum(len(own) for each in boxes for own in each if own is not None)
        raise WorkError(
            f"Nobody was found on the ground in {len(boxes):,} frames, from {count:,} boxes, so no labels "
            "were written. If people are there, check the calibration, the offsets, and the ground's x and y"
        )
    seconds = seconds_of(list(frames), [site.frames.time(frame) for frame in frames], positions)
    people = _people(rig, numbered(seconds, sightings), boxes)

    names = [camera.name for camera in rig.cameras]
    agreement = {name: _agreement(rig, number, boxes, sightings) for number, name in enumerate(names)}
    notes += [
        f"Camera {name}: only {share:.0f}% of its boxes agree with the other cameras. Check its calibration "
        "and its offset, remove the labels, and label again"
        for name, share in agreement.items()
        if share is not None and share < LEAST_AGREEMENT
    ]
    heights = dict(zip(names, np.round(body.heights, 3).tolist(), strict=True))
    return Labels(dict(zip(frames, people, strict=True)), heights, agreement, notes)


def _people(rig: Rig, tracks: Sequence[dict[int, Sighting]], frames: Sequence[Boxes]) -> list[list[Person]]:
    """Those on the ground, numbered from 1 as they come."""
    names: dict[int, int] = {}
    people = []
    for found, boxes in zip(tracks, frames, strict=True):
        inside = {
            names.setdefault(number, len(names) + 1): each
            for number, each in found.items()
            if rig.ground.contains(each.position)
        }
        people.append([_person(name, inside[name], boxes) for name in sorted(inside)])
    return people


def _person(name: int, sighting: Sighting, boxes: Boxes) -> Person:
    own = {camera: tuple(box[:4].tolist()) for camera, box in sighting.own(boxes).items()}
    x, y = sighting.position.tolist()
    return Person(str(name), x, y, own)


def _agreement(
    rig: Rig, number: int, frames: Sequence[Boxes], sightings: Sequence[Sequence[Sighting]]
) -> float | None:
    boxes, used = [np.empty((0, 5))], [np.empty(0, bool)]
    for each, seen in zip(frames, sightings, strict=True):
        if (own := each[number]) is not None:
            boxes.append(own)
            used.append(np.isin(range(len(own)), [person.boxes.get(number, -1) for person in seen]))
    every = np.concatenate(boxes)
    judged = (every[:, 4] >= SURE_SCORE) & rig.ground.contains(on_floor(rig.cameras[number], feet(every)))
    return round(100 * float(np.concatenate(used)[judged].mean()), 1) if judged.sum() >= LEAST_BOXES else None
