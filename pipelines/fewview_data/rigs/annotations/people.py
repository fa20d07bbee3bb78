"""Reading who stands where in a site's frames."""

import bisect
import itertools
from dataclasses import dataclass, field

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs import published
from fewview_data.rigs.annotations.labelled_frames import LABELS_FILE, LabelledFrames, parse_labelled_frames
from fewview_data.rigs.annotations.tables import read_table
from fewview_data.rigs.rig import Person
from fewview_data.rigs.site import Site

PEOPLE_FILE, BOXES_FILE = "people.csv", "boxes.csv"
PEOPLE_COLUMNS = ("frame", "person", "x", "y")
BOX_COLUMNS = ("frame", "person", "camera", "xmin", "ymin", "xmax", "ymax")
FLICKERS = 20  # this many frames, nearly all followed by an empty one, are not a coincidence


@dataclass(frozen=True)
class Annotations:
    people: dict[int, list[Person]] = field(default_factory=dict)
    """For each labelled frame, and no other."""
    listed: bool = False
    """The source says which frames are labelled."""
    model: str | None = None
    """What made the labels, where they are model-labelled."""
    notes: list[str] = field(default_factory=list)


def read_annotations(site: Site) -> Annotations:
    source = site.source
    people_file, boxes_file = source.find(PEOPLE_FILE), source.find(BOXES_FILE)
    if site.published_layout and (annotated := published.read_people(source, site.rig)):
        return Annotations(annotated, listed=True)
    if not people_file:
        if boxes_file:
            raise InputError(f"{source.describe(boxes_file)}: boxes need a {PEOPLE_FILE} beside them")
        return Annotations(notes=[f"There is no {PEOPLE_FILE}, so these frames are only for predicting"])
    stated = LabelledFrames()
    if labels_file := source.find(LABELS_FILE):
        stated = parse_labelled_frames(source.read(labels_file), source.describe(labels_file))
    rows = _read_people(source, people_file)
    if not rows and stated.runs is None:
        raise InputError(
            f"{source.describe(people_file)}: no rows. Remove it if the footage is only for predicting"
        )
    if boxes_file:
        _add_boxes(source, boxes_file, rows, [camera.name for camera in site.rig.cameras])
    people: dict[int, list[Person]] = {}
    for (frame, _), person in rows.items():
        people.setdefault(frame, []).append(person)

    if stated.runs is None:
        return _from_first_row_to_last(site, people, source.describe(people_file), stated.model)
    labelled = _within(stated.runs, sorted({*site.frames.numbers, *people}))
    if stray := people.keys() - labelled:
        raise InputError(
            f"{source.describe(people_file)} has a row in frame {min(stray)}, which {LABELS_FILE} does not "
            "list as labelled. Add the frame there once everybody in it has a row"
        )
    return Annotations({frame: people.get(frame, []) for frame in sorted(labelled)}, True, stated.model)


def _within(runs: list[range], frames: list[int]) -> set[int]:
    return {
        frame
        for run in runs
        for frame in frames[bisect.bisect_left(frames, run.start) : bisect.bisect_left(frames, run.stop)]
        if frame in run
    }


def _from_first_row_to_last(
    site: Site, people: dict[int, list[Person]], name: str, model: str | None
) -> Annotations:
    first, last = min(people), max(people)
    span = [frame for frame in site.frames.numbers if first <= frame <= last]
    notes = []
    if outside := len(site.frames.numbers) - len(span):
        notes.append(
            f"{PEOPLE_FILE} runs from frame {first} to {last}, so the other {outside:,} frames are "
            f"unlabelled. If nobody is in them, write `frames: all` in a {LABELS_FILE} beside it"
        )
    emptied = sum(frame in people and after not in people for frame, after in itertools.pairwise(span))
    if emptied >= max(FLICKERS, 0.9 * len(people)):
        doubt = (
            f"nearly every frame with people is followed by one without. Say which frames were labelled in a "
            f"{LABELS_FILE} beside it, such as `frames: {first}-{last} every {sorted(people)[1] - first}`"
        )
        if site.frames.time(span[0]) is not None:  # nobody leaves between two frames of a video
            raise InputError(f"{name}: {doubt}")
        notes.append(f"In {PEOPLE_FILE}, {doubt}")
    return Annotations({frame: [] for frame in span} | people, False, model, notes)


def _read_people(source: Source, path: str) -> dict[tuple[int, str], Person]:
    people = {}
    for line in read_table(source.read(path), source.describe(path), PEOPLE_COLUMNS):
        frame, name = line.whole("frame"), line.name("person")
        if (frame, name) in people:
            raise line.error(f"person {name!r} is in frame {frame} twice")
        people[frame, name] = Person(name, line.number("x"), line.number("y"))
    return people


def _add_boxes(source: Source, path: str, people: dict[tuple[int, str], Person], names: list[str]) -> None:
    cameras = {name.lower(): number for number, name in enumerate(names)}
    for line in read_table(source.read(path), source.describe(path), BOX_COLUMNS):
        frame, name, camera = line.whole("frame"), line.name("person"), line.text("camera")
        if camera.lower() not in cameras:
            raise line.error(f"unknown camera {camera!r}; the rig has {', '.join(names)}")
        if (frame, name) not in people:
            raise line.error(f"people.csv has no person {name!r} in frame {frame}")
        xmin, ymin, xmax, ymax = map(line.number, BOX_COLUMNS[3:])
        if xmin == ymin == xmax == ymax == -1:  # how the public data sets say that there is no box
            continue
        if xmax < xmin or ymax < ymin:
            raise line.error("xmax and ymax are the far corner of the box, not its width and height")
        boxes = people[frame, name].boxes
        if cameras[camera.lower()] in boxes:
            raise line.error(f"person {name!r} has two boxes in frame {frame} of camera {camera!r}")
        boxes[cameras[camera.lower()]] = (xmin, ymin, xmax, ymax)
