"""`fewview label`"""

import dataclasses
import functools
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from fewview.cli.app import Address, Json, app, print_json
from fewview.cli.filling import Timeout, filled
from fewview_base.errors import InputError
from fewview_data.files.names import printable

if TYPE_CHECKING:
    from fewview_data.labelling.detections import Detector


@app.command()
def label(
    src: Annotated[str, typer.Argument(metavar="SRC", help="A calibrated rig's folder.")],
    every: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Label every Nth frame; by default up to 600, evenly spread."),
    ] = None,
    boxes: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="Your own boxes (CSV, MOT text, COCO JSON) instead of the detector's."
        ),
    ] = None,
    out: Annotated[str | None, typer.Option(metavar="FOLDER", help="Write here, and not into SRC.")] = None,
    keep_still: Annotated[
        bool, typer.Option("--keep-still", help="Also label what looks like a person but never moves.")
    ] = False,
    weights: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="A DETR model's files, in place of the download.")
    ] = None,
    megapixels: Annotated[
        float | None,
        typer.Option(min=0.05, max=4, help="The most that the detector is shown: 0.27, or 1.07 on a GPU."),
    ] = None,
    timeout: Timeout = 300,
    address: Address = None,
    json: Json = False,
) -> None:
    """Write people.csv and boxes.csv for a rig that has none, from a pretrained person detector."""
    from fewview_base.progress import progress
    from fewview_data.files.location import Location
    from fewview_data.files.source import Source
    from fewview_data.labelling.box_files import read_box_files
    from fewview_data.labelling.detections import CACHE, detection_job, frames_to_label, stored_boxes
    from fewview_data.labelling.labeller import label_frames
    from fewview_data.labelling.output import require_no_labels, write_labels
    from fewview_data.rigs.site import open_site

    if boxes and (weights or megapixels):
        raise InputError("--weights and --megapixels are for the detector, which --boxes replaces")
    source, folder = Source.open(src), Location.of(out or src)
    require_no_labels(folder)
    site = open_site(source)
    if boxes:
        found, model, notes = read_box_files(site, [Source.open(path) for path in boxes], every or 1)
        failed, reused = [], 0
    else:
        frames, notes = frames_to_label(site, every)
        detector = pretrained_detector(weights, megapixels)
        job = dataclasses.replace(detection_job(site, frames, detector), timeout=timeout)
        result = filled(job, str(folder / CACHE), False, address, *([weights] if weights else []))
        found, model = stored_boxes(folder / CACHE, frames), detector.name
        failed, reused = result.failed, result.reused
    for failure in failed:
        print(printable(f"failed: {failure.path}: {failure.reason}"), file=sys.stderr)
    labels = label_frames(site, found, keep_still, progress)
    names = [camera.name for camera in site.rig.cameras]
    write_labels(folder, labels.people, names, model)

    notes = [*site.notes, *notes, *labels.notes]
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    people = sum(map(len, labels.people.values()))
    if json:
        summary = {"frames": len(labels.people), "reused": reused, "people": people, "model": model}
        by_camera = {"heights": labels.heights, "agreement": labels.agreement}
        print_json(summary | by_camera | {"failed": [*map(dataclasses.asdict, failed)], "notes": notes})
    else:
        print(
            printable(
                f"{folder}: {people:,} people in {len(labels.people):,} frames, model-labelled by {model}"
            )
        )
        for line in labels.lines():
            print(printable(line))
    raise typer.Exit(1 if failed else 0)


def pretrained_detector(weights: str | None = None, megapixels: float | None = None) -> "Detector":
    from fewview.modeling import person_detector
    from fewview_data.labelling.detections import Detector

    folder = person_detector.model_folder(weights)  # so that one process downloads, and not every worker
    return Detector(
        folder.name if weights else person_detector.MODEL,
        functools.partial(person_detector.detect_people, weights and str(folder)),
        round(megapixels * 1e6) if megapixels else person_detector.most_pixels(),
        person_detector.version(folder) if weights else person_detector.VERSION,
    )
