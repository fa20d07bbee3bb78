"""Writing `people.csv`, `boxes.csv` and `labels.yaml`, and never over labels that are there."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.rigs.annotations.labelled_frames import (
    LABELS_FILE,
    format_labelled_frames,
    parse_labelled_frames,
)
from fewview_data.rigs.annotations.people import BOX_COLUMNS, BOXES_FILE, PEOPLE_COLUMNS, PEOPLE_FILE
from fewview_data.rigs.rig import Person

PUBLISHED_LABELS = "annotations_positions"


def require_no_labels(folder: Location) -> None:
    """A `labels.yaml` that a model wrote, and whose tables are gone, may be replaced."""
    if folder.info().is_file:
        raise InputError(f"{folder} is a file; give --out FOLDER for the labels")
    found = {child.name.lower(): child for child in folder.children()}
    if LABELS_FILE in found:
        stated = found[LABELS_FILE]
        if stated.name == LABELS_FILE and parse_labelled_frames(stated.read_bytes(), str(stated)).model:
            del found[LABELS_FILE]
    names = (PEOPLE_FILE, BOXES_FILE, LABELS_FILE, PUBLISHED_LABELS)
    if there := [found[name].name for name in names if name in found]:
        advice = "Move it away" if len(there) == 1 else "Move them away"
        if PEOPLE_FILE not in found and BOXES_FILE in found:
            advice = (
                f"To use {BOXES_FILE} in place of the detector, rename it and give --boxes FILE. {advice}"
            )
        raise InputError(
            f"{folder} already has {' and '.join(there)}, and labels are never overwritten. "
            f"{advice} to label afresh, or give --out FOLDER"
        )


def write_labels(
    folder: Location, people: Mapping[int, Sequence[Person]], cameras: Sequence[str], model: str
) -> None:
    require_no_labels(folder)  # they may have come while the detector ran
    rows = [(frame, person) for frame, found in sorted(people.items()) for person in found]
    places = ([frame, person.name, f"{person.x:.3f}", f"{person.y:.3f}"] for frame, person in rows)
    boxes = (
        [frame, person.name, cameras[camera], *(f"{side:.1f}" for side in box)]
        for frame, person in rows
        for camera, box in sorted(person.boxes.items())
    )
    # The record comes first, so that no kill leaves a model's labels that pass for the truth.
    files = {
        LABELS_FILE: format_labelled_frames(people, model),
        PEOPLE_FILE: _table(PEOPLE_COLUMNS, places),
        BOXES_FILE: _table(BOX_COLUMNS, boxes),
    }
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    return text.getvalue()
