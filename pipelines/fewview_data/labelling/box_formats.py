"""Reading boxes from our CSV, MOT text and COCO JSON."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pydantic import BaseModel, FiniteFloat, ValidationError

from fewview_base.errors import InputError
from fewview_data.files.source import composed
from fewview_data.rigs.annotations.tables import Line, read_table
from fewview_data.rigs.frames.timeline import VideoView
from fewview_data.rigs.frames.video_files import index_video
from fewview_data.rigs.labels import CORNERS
from fewview_data.rigs.site import Site

MOT_COLUMNS = ("frame", "id", "left", "top", "width", "height", "score", "class", "visibility", "z")
"""With ten values, the last three are a place in the world."""
MOT_PEOPLE = (-1, 1, 7)  # no class, a pedestrian, and a person who stands still
COCO_PEOPLE = ("person", "people", "pedestrian", "human")


class BoxRow(NamedTuple):
    camera: int
    frame: int
    box: tuple[float, ...] | None
    """xmin, ymin, xmax, ymax and score; None only says that the picture was looked at."""


def read_csv(content: bytes, name: str, site: Site) -> Iterator[BoxRow]:
    cameras = _camera_numbers(site)
    for line in read_table(content, name, ("frame", "camera", *CORNERS)):
        if (camera := cameras.get(composed(line.name("camera")).lower())) is None:
            raise line.error(f"unknown camera {line.text('camera')[:40]!r}; the rig has {_names(site)}")
        xmin, ymin, xmax, ymax = map(line.number, CORNERS)
        if xmax < xmin or ymax < ymin:
            raise line.error("xmax and ymax are the far corner of the box, not its width and height")
        scores = [line.number(column) for column in ("score", "confidence") if line.cells.get(column)]
        yield BoxRow(camera, line.whole("frame"), (xmin, ymin, xmax, ymax, [*scores, 1][0]))


def read_mot(content: bytes, name: str, site: Site) -> Iterator[BoxRow]:
    """One camera's file, which counts that camera's own pictures from 1."""
    camera, boxes = _camera_in(_own_names(name), site, name), defaultdict(list)
    for line in _mot_lines(content, name):
        left, top, width, height = map(line.number, MOT_COLUMNS[2:6])
        if min(width, height) < 0:
            raise line.error("the width and the height cannot be negative")
        if "z" in line.cells or "visibility" not in line.cells or line.number("class") in MOT_PEOPLE:
            score = line.number("score") if "score" in line.cells else 1
            boxes[line.whole("frame")].append((left, top, left + width, top + height, score))
    pictures, first = _frames_by_picture(site, camera), int(0 not in boxes)
    if boxes and (last := max(boxes)) - first >= len(pictures):
        raise InputError(
            f"{name} has frame {last:,}, but camera {site.rig.cameras[camera].name} has {len(pictures):,} "
            "pictures. MOT text counts a camera's own pictures from 1"
        )
    for number, found in boxes.items():
        yield from (BoxRow(camera, frame, box) for frame in pictures[number - first] for box in found)


def _mot_lines(content: bytes, name: str) -> Iterator[Line]:
    """The rows below any heading. With a separator other than the comma, that is a decimal point."""
    begun = False
    for number, text in enumerate(content.decode("utf-8-sig", errors="replace").splitlines(), 1):
        separator = next((mark for mark in ";\t|," if mark in text), None)
        cells = [cell.strip().strip('"') for cell in text.split(separator)]
        while cells and not cells[-1]:
            cells.pop()
        if cells and not cells[0].startswith("#") and (begun := begun or cells[0][:1].isdigit()):
            line = Line(f"{name}, line {number}", dict(zip(MOT_COLUMNS, cells, strict=False)), True)
            if not 6 <= len(cells) <= len(MOT_COLUMNS):
                raise line.error(f"a MOT row has 6 to 10 values, and begins {', '.join(MOT_COLUMNS[:7])}")
            yield line


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Annotation(BaseModel):
    image_id: int | str
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    category_id: int | str | None = None
    score: FiniteFloat = 1
    iscrowd: bool = False


class _Category(BaseModel):
    id: int | str
    name: str


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []


def read_coco(content: bytes, name: str, site: Site) -> Iterator[BoxRow]:
    """An image's name gives its camera and, by its last number, its picture. A video's count from 0."""
    try:
        coco = _Coco.model_validate_json(content.decode("utf-8-sig", errors="replace"))
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{name}: not COCO JSON with `images` and `annotations`: "
            f"{'.'.join(map(str, problem['loc']))} {problem['msg']}"
        ) from None
    people = {each.id for each in coco.categories if each.name.strip().lower() in COCO_PEOPLE}
    if len(coco.categories) > 1 and not people:
        raise InputError(f"{name}: none of its categories is called 'person'")
    timed = site.frames.time(site.frames.numbers[0]) is not None
    pictures: dict[int, list[list[int]]] = {}
    places = {}
    for image in coco.images:
        place = f"{name}: image {image.file_name[:80]!r}"
        parts = re.split(r"[/\\]", image.file_name)
        camera, stem = _camera_in([*_own_names(name), *parts], site, place), parts[-1].rsplit(".", 1)[0]
        if not (
            digits := re.findall("[0-9]{1,15}", _word(site.rig.cameras[camera].name).sub("", stem, 1) or stem)
        ):
            raise InputError(f"{place}: its name holds no frame number")
        if timed and camera not in pictures:
            pictures[camera] = _frames_by_picture(site, camera)
        number = int(digits[-1])
        if timed and number >= len(pictures[camera]):
            raise InputError(f"{place}: the video has {len(pictures[camera]):,} pictures, which count from 0")
        places[image.id] = camera, pictures[camera][number] if timed else [number]
        yield from (BoxRow(camera, frame, None) for frame in places[image.id][1])
    for each in coco.annotations:
        if each.image_id not in places:
            raise InputError(f"{name}: an annotation is of image {each.image_id!r}, which `images` lacks")
        if not each.iscrowd and (not people or each.category_id in people):
            (camera, frames), (left, top, width, height) = places[each.image_id], each.bbox
            yield from (
                BoxRow(camera, at, (left, top, left + width, top + height, each.score)) for at in frames
            )


FORMATS: dict[str, Callable[[bytes, str, Site], Iterator[BoxRow]]] = {
    "csv": read_csv,
    "txt": read_mot,
    "json": read_coco,
}


def _camera_numbers(site: Site) -> dict[str, int]:
    return {composed(camera.name).lower(): number for number, camera in enumerate(site.rig.cameras)}


def _names(site: Site) -> str:
    return ", ".join(camera.name for camera in site.rig.cameras)


def _word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", re.IGNORECASE)


def _own_names(path: str) -> list[str]:
    """The names of a file's folder and of the file. MOT's own folders, as in C2/det/det.txt, say nothing."""
    return [part for part in path.split("/") if part.lower() not in ("det", "gt")][-2:]


def _camera_in(parts: list[str], site: Site, place: str) -> int:
    """The camera that the last possible part of a path names, as C2.txt and C2_0025.jpg do."""
    cameras = _camera_numbers(site)
    for part in map(composed, reversed(parts)):
        if named := [name for name in cameras if _word(name).search(part)]:
            return cameras[max(named, key=len)]
    raise InputError(
        f"{place}: neither its name nor its folder's says which camera it is of ({_names(site)})"
    )


def _frames_by_picture(site: Site, camera: int) -> list[list[int]]:
    """For each of a camera's own pictures, the frames that show it. Videos may differ in rate and start."""
    views = {frame: view for frame in site.frames.numbers if (view := site.frames.views(frame)[camera])}
    videos = {view.video.path for view in views.values() if isinstance(view, VideoView)}
    if not videos:
        return [[frame] for frame in views]
    frames: dict[int, list[int]] = {stamp: [] for stamp in index_video(site.source, *videos).stamps.tolist()}
    for frame, view in views.items():
        assert isinstance(view, VideoView)
        frames[view.stamp].append(frame)
    return list(frames.values())
