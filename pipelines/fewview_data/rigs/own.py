"""A user's own rig: `rig.yaml`, a folder of images per camera, `people.csv` and `boxes.csv`."""

from collections import Counter

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.rigs.folders import IMAGE, find_file, image_sizes, numbered_images
from fewview_data.rigs.rig import Person, Recording, Rig
from fewview_data.rigs.rig_file import parse_rig_file
from fewview_data.rigs.tables import read_table

RIG_FILE = "rig.yaml"
PEOPLE_COLUMNS = ("frame", "person", "x", "y")
BOX_COLUMNS = ("frame", "person", "camera", "xmin", "ymin", "xmax", "ymax")


def read_own_rig(source: Source, rig_file: str) -> Recording:
    ground, calibrations = parse_rig_file(source.read(rig_file), source.describe(rig_file))
    names = list(calibrations)
    _refuse_uncalibrated_folders(source, names)
    images = numbered_images(source, names)
    sizes = image_sizes(source, names, images)
    rig = Rig(
        ground, [calibrations[name].camera(name, *size) for name, size in zip(names, sizes, strict=True)]
    )

    people_file, boxes_file = find_file(source, "people.csv"), find_file(source, "boxes.csv")
    if not people_file:
        if boxes_file:
            raise InputError(f"{source.describe(boxes_file)}: boxes need a people.csv beside them")
        return Recording(
            rig, images, None, ["There is no people.csv, so these frames are only for predicting"]
        )
    people = _read_people(source, people_file)
    if boxes_file:
        _add_boxes(source, boxes_file, people, names)
    frames: dict[int, list[Person]] = {frame: [] for frame in images}
    for (frame, _), person in people.items():
        frames.setdefault(frame, []).append(person)
    return Recording(rig, images, frames)


def _refuse_uncalibrated_folders(source: Source, names: list[str]) -> None:
    known = {composed(name).lower() for name in names}
    folders = Counter(
        folder
        for folder, _, name in (path.partition("/") for path in source.files)
        if (image := IMAGE.fullmatch(name)) and image[1].isdigit()
    )
    for folder, count in folders.items():
        if composed(folder).lower() not in known:
            raise InputError(
                f"{source.describe(folder)}: {count:,} frames, but {RIG_FILE} has no calibration for camera "
                f"{folder!r}; add it, or move the folder away"
            )


def _read_people(source: Source, path: str) -> dict[tuple[int, str], Person]:
    people = {}
    for line in read_table(source.read(path), source.describe(path), PEOPLE_COLUMNS):
        frame, name = line.whole("frame"), line.name("person")
        if (frame, name) in people:
            raise line.error(f"person {name!r} is in frame {frame} twice")
        people[frame, name] = Person(name, line.number("x"), line.number("y"))
    if not people:
        raise InputError(f"{source.describe(path)}: no rows. Remove it if the footage is only for predicting")
    return people


def _add_boxes(source: Source, path: str, people: dict[tuple[int, str], Person], names: list[str]) -> None:
    cameras = {name.lower(): number for number, name in enumerate(names)}
    for line in read_table(source.read(path), source.describe(path), BOX_COLUMNS):
        frame, name, camera = line.whole("frame"), line.name("person"), line.text("camera")
        if camera.lower() not in cameras:
            raise line.error(f"unknown camera {camera!r}; {RIG_FILE} has {', '.join(names)}")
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
