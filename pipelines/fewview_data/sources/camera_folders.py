"""Telling a rig's folders of frames, where the calibration is missing, from objects' folders of views."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from fewview_base.errors import InputError
from fewview_data.sources.angle_names import USUAL_VIEWS
from fewview_data.sources.folders import classes_of, locate
from fewview_data.sources.photo_sets import PhotoSet, view_names

_CAMERA = re.compile(r"(?:^|[\W_])cam(?:era)?(?![a-z]{2})", re.IGNORECASE)
_MAYBE_CAMERA = re.compile(r"(?:c|view)[\W_]?\d+|left|right|front|back|rear|north|south|east|west", re.I)
_NUMBERED = re.compile(r"(\D*)(\d+)")


def refuse_camera_folders(root: str, paths: Sequence[str]) -> None:
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[posixpath.dirname(path)].append(path)
    sets = [PhotoSet(folder, files) for folder, files in by_folder.items() if folder and len(files) > 1]
    if len(sets) > 1 and _are_cameras(sets):
        names = ", ".join(photos.path for photos in sets[:3]) + ", …" * (len(sets) > 3)
        raise InputError(
            f"{root}: its folders ({names}) look like cameras with numbered frames, but it has no rig.yaml. "
            "Write one with the ground and each camera's calibration, or click floor points with "
            "`fewview calibrate`. If each folder shows one object, put the folders into class folders."
        )


def _are_cameras(sets: list[PhotoSet]) -> bool:
    folders = [posixpath.basename(photos.path) for photos in sets]
    owners = Counter(view for photos in sets for view in view_names(photos))
    matches = [match for view in owners if (match := _NUMBERED.fullmatch(view))]
    if 2 * len(matches) <= len(owners):
        return False
    numbers = sorted({int(match[2]) for match in matches})
    places = locate([photos.path for photos in sets])
    if len(classes_of(places)) > 1 or any(place.split for place in places):
        # Several scenes look like classes, and a class of objects may be cameras.
        return len(numbers) > USUAL_VIEWS and all(map(_CAMERA.search, folders)) and not _in_degrees(numbers)
    if all(_CAMERA.search(name) or _MAYBE_CAMERA.fullmatch(name) for name in folders):
        return True
    if 2 * sum(count > 1 for count in owners.values()) <= len(owners) or _in_degrees(numbers):
        return False  # a phone's running numbers, or a turntable
    counted = numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers) <= USUAL_VIEWS
    padded = all(re.search(r"\d{4}\.\w+$", path) for path in sets[0].files)
    as_frames = padded or not counted or matches[0][1].startswith("frame")
    return as_frames and len(numbers) > len(sets)


def _in_degrees(numbers: list[int]) -> bool:
    step = 360 / len(numbers)
    return step >= 5 and all(
        abs(number - numbers[0] - turn * step) < 1 for turn, number in enumerate(numbers)
    )
