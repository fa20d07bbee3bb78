"""Which image files show one object, and from which camera. A view is never placed by guessing."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from fewview_base.errors import InputError
from fewview_data.files.names import SPLIT_FOLDERS, natural_key
from fewview_data.sources.angle_names import (
    USUAL_VIEWS,
    AngleName,
    are_degrees,
    parse_angle_name,
    with_earlier_angle,
)

MAX_VIEWS = 512
LOOKED_AT = 2000
_ILAB = re.compile(
    r"(?P<instance>(?P<label>.+)-i\d+)(?P<before>-b\d+)-c(?P<view>\d+)(?P<after>-r\d+-l\d+-f\d+)"
)
_NUMBERED = re.compile(r"(?P<object>.+)_(?:[vV](\d+)|(\d{3}))")


@dataclass
class PhotoSet:
    """The images of one object."""

    path: str
    files: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)
    """For each file, the name of its camera."""
    problem: str | None = None
    group: str | None = None


def find_sets(paths: Sequence[str], ordered: bool) -> tuple[list[PhotoSet], list[str]]:
    """The objects among these images, which are in natural order, and the names of the cameras."""
    if _mostly(_ILAB, paths):
        sets, cameras = _ilab_sets(paths)
    elif angled := _angle_names(paths):
        sets, cameras = _angle_sets(paths, angled)
    elif angled is None and _mostly(_NUMBERED, paths) and _objects_share_folders(paths):
        sets, cameras = _numbered_sets(paths)
    else:
        sets = _folder_sets(paths)
        cameras = _name_cameras(sets) if ordered else []
    for photos in sets:
        if not ordered:
            photos.views = _counted(len(photos.files))
        if len(photos.files) > MAX_VIEWS:
            raise InputError(f"{photos.path}: more than the limit of {MAX_VIEWS} views of one object")
        if twice := [view for view, count in Counter(photos.views).items() if count > 1]:
            photos.problem = f"two of its images are both view {twice[0]}"
    return sets, cameras if ordered else _counted(max(len(photos.files) for photos in sets))


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _counted(count: int) -> list[str]:
    return [str(number) for number in range(count)]


def _mostly(pattern: re.Pattern[str], paths: Sequence[str]) -> bool:
    return 2 * sum(1 for path in paths if pattern.fullmatch(_stem(path))) > len(paths)


def _stray(path: str, example: str) -> PhotoSet:
    return PhotoSet(path, [path], problem=f"its name does not say its object and view, as {example} does")


def _ilab_sets(paths: Sequence[str]) -> tuple[list[PhotoSet], list[str]]:
    sets: dict[str, PhotoSet] = {}
    # `train` is also a class of iLab, and then the folder holds nothing else.
    holds_classes = any(
        "train" in path.lower().split("/") and not _stem(path).startswith("train-") for path in paths
    )
    split_folders = SPLIT_FOLDERS.keys() - ({"train"} if not holds_classes else set())
    for path in paths:
        if not (match := _ILAB.fullmatch(_stem(path))):
            sets[path] = _stray(path, "car-i0160-b0001-c00-r00-l0-f1.png")
            continue
        # Only a split folder means anything here: the name says the rest.
        split = [part for part in path.split("/")[:-1] if part.lower() in split_folders][:1]
        key = "/".join([match["label"], *split, match["instance"] + match["before"] + match["after"]])
        photos = sets.setdefault(key, PhotoSet(key, group=match["instance"]))
        photos.files.append(path)
        photos.views.append(f"c{int(match['view']):02}")
    return list(sets.values()), sorted({view for one in sets.values() for view in one.views}, key=natural_key)


def _angle_names(paths: Sequence[str]) -> dict[str, AngleName] | None:
    """None where the names have no angles, and empty where they do, but each folder is one object's."""
    some = [_NUMBERED.fullmatch(_stem(path)) for path in paths[:LOOKED_AT]]
    if len(paths) > LOOKED_AT and all(match and int(match[2] or match[3]) <= USUAL_VIEWS for match in some):
        return None  # published renders, whose many names need not be parsed twice
    named = {path: name for path in paths if (name := parse_angle_name(_stem(path)))}
    if 2 * len(named) <= len(paths):
        return _hyphenated_angles(paths)
    named = with_earlier_angle(named)
    objects = {(posixpath.dirname(path), name.object) for path, name in named.items()}
    folders = {folder for folder, _ in objects}
    if not are_degrees({name.angles for name in named.values()}):
        # Counted views that lack their zeros are read alike, where no folder could be the object.
        unpadded = not _mostly(_NUMBERED, paths) and all(
            folder and _is_no_object(folder) for folder in folders
        )
        return named if unpadded and len(objects) < len(named) else None
    if len(objects) > 3 and len({name.angles for name in named.values()}) > len(named) / 2:
        return None  # running numbers, which no two objects share
    if any(map(_is_no_object, folders)):
        return named
    shared = len(PurePosixPath(posixpath.commonpath(list(folders))).parts)
    deepest = max(sum(part.lower() not in SPLIT_FOLDERS for part in f.split("/")[shared:]) for f in folders)
    repeated = 2 * len({name for _, name in objects}) <= len(objects)
    return named if len(objects) > len(folders) and (deepest <= 1 or not repeated) else {}


def _hyphenated_angles(paths: Sequence[str]) -> dict[str, AngleName] | None:
    """Such as `cup/train/cup1-030.png`. In a folder that may be one object's, these are its own views."""
    if not all(_is_no_object(posixpath.dirname(path)) for path in paths):
        return None
    named = {path: name for path in paths if (name := parse_angle_name("_".join(_stem(path).rsplit("-", 1))))}
    views = {name.angles for name in named.values()}
    return named if 2 * len(named) > len(paths) >= 2 * len(views) and are_degrees(views) else None


def _angle_sets(paths: Sequence[str], named: dict[str, AngleName]) -> tuple[list[PhotoSet], list[str]]:
    sets: dict[str, PhotoSet] = {}
    for path in paths:
        if path not in named:
            sets[path] = _stray(path, posixpath.basename(next(iter(named))))
            continue
        key = posixpath.join(posixpath.dirname(path), named[path].object)
        photos = sets.setdefault(key, PhotoSet(key))
        photos.files.append(path)
        photos.views.append(named[path].camera)
    cameras = sorted({(name.angles, name.camera) for name in named.values()})
    return list(sets.values()), [camera for _, camera in cameras]


def _objects_share_folders(paths: Sequence[str]) -> bool:
    """chair/train/chair_0001_001.png is a published render, but chair/mine/IMG_001.png is a photograph."""
    matches = [(posixpath.dirname(path), _NUMBERED.fullmatch(_stem(path))) for path in paths]
    objects = {(folder, match["object"]) for folder, match in matches if match}
    folders = {folder for folder, _ in objects}
    return len(objects) > len(folders) or any(_is_no_object(folder) for folder in folders)


def _is_no_object(folder: str) -> bool:
    return not folder or posixpath.basename(folder).lower() in SPLIT_FOLDERS


def _numbered_sets(paths: Sequence[str]) -> tuple[list[PhotoSet], list[str]]:
    sets: dict[str, PhotoSet] = {}
    numbers = {1}
    for path in paths:
        match = _NUMBERED.fullmatch(_stem(path))
        if not match or (number := int(match[2] or match[3])) > MAX_VIEWS:
            sets[path] = _stray(path, "chair_0001_v001.png")
            continue
        key = posixpath.join(posixpath.dirname(path), match["object"])
        photos = sets.setdefault(key, PhotoSet(key))
        photos.files.append(path)
        photos.views.append(f"v{number:03}")
        numbers.add(number)
    return list(sets.values()), [f"v{number:03}" for number in range(min(numbers), max(numbers) + 1)]


def _folder_sets(paths: Sequence[str]) -> list[PhotoSet]:
    sets: dict[str, PhotoSet] = {}
    parents = {posixpath.dirname(posixpath.dirname(path)) for path in paths}
    for path in paths:
        folder = posixpath.dirname(path)
        if _is_no_object(folder) or folder in parents:
            problem = "is in no object's own folder, and its name has no view number such as _v001"
            sets[path] = PhotoSet(path, [path], problem=problem)
        else:
            sets.setdefault(folder, PhotoSet(folder)).files.append(path)
    return list(sets.values())


def view_names(photos: PhotoSet) -> list[str]:
    """File names without the object's own name, letter case and leading zeros: car1/Car1-007.jpg is 7."""
    stems = [_stem(path).casefold() for path in photos.files]
    own = re.compile(rf"(?<![^\W_]){re.escape(posixpath.basename(photos.path).casefold())}(?![^\W_])")
    if all(own.search(stem) and not own.fullmatch(stem) for stem in stems):
        stems = [own.sub("", stem, count=1).strip("-_. ") for stem in stems]
    return [re.sub(r"(?<!\d)0+(?=\d)", "", stem) for stem in stems]


def _name_cameras(every_set: list[PhotoSet]) -> list[str]:
    """Views go by their file names where objects share those, and else by order where none is missing."""
    sets = [photos for photos in every_set if not photos.problem]
    for photos in sets:
        photos.views = view_names(photos)
    owners = Counter(view for photos in sets for view in set(photos.views))
    named = [one for one in sets if 2 * sum(owners[view] > 1 for view in one.views) >= len(one.views)]
    # Among many objects, a name that only one has is a stray file and no camera.
    shared = {view for one in named for view in one.views if owners[view] > 1 or len(named) < 4}
    counts = Counter(len(photos.files) for photos in sets)
    if 2 * len(named) > len(sets) and len(shared) <= 1.5 * max(counts):
        cameras = sorted(shared, key=natural_key)
    else:  # such as a phone's running numbers, which may also coincide
        cameras, shared = _counted(max(counts, key=lambda count: (counts[count], count), default=0)), set()
    for photos in sets:
        unknown = [path for path, view in zip(photos.files, photos.views, strict=True) if view not in shared]
        if len(unknown) == len(photos.files) == len(cameras):
            photos.views = cameras
        elif len(unknown) == len(photos.files):
            photos.problem = (
                f"has {len(unknown)} images where the others have {len(cameras)}, and their names do not say "
                "which views they are. If the photographs have no fixed cameras, use --unordered"
            )
        elif unknown:
            photos.problem = f"{posixpath.basename(unknown[0])} is a view that no other object has"
    return cameras
