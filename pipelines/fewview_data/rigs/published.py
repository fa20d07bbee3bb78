"""Wildtrack, MultiviewX and scenes in their layout, converted to metres in a right-handed world with z up."""

import dataclasses
import json
import re
from dataclasses import dataclass

import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.names import natural_key
from fewview_data.files.source import Source
from fewview_data.rigs.calibration.cameras import from_opencv_files, posed_camera
from fewview_data.rigs.calibration.fitting import Optics
from fewview_data.rigs.checks import boxes_fit, boxes_meet
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.labels import CORNERS, positions
from fewview_data.rigs.projection import has_negative_depths
from fewview_data.rigs.rig import Person, Rig
from fewview_data.rigs.rig_file import RIG_FILE
from fewview_render.camera import Camera

ANNOTATIONS = re.compile(r"annotations_positions/([0-9]{1,15})\.json", re.IGNORECASE)
CALIBRATION = re.compile(
    r"calibrations/(?:extrinsic/extr|intrinsic(?:_zero)?/intr)_([^/]+)\.xml", re.IGNORECASE
)
IMAGE_FOLDER = re.compile(r"image_subsets/c([0-9]{1,3})/", re.IGNORECASE)
LOWEST_CENTIMETRES = 60  # a camera that stands higher than this has its pose in centimetres


@dataclass(frozen=True)
class DataSet:
    ground: Ground
    """In the data set's own coordinates."""
    cameras: tuple[str, ...]
    """What the calibration files call C1, C2 and so on."""
    first_tvec: tuple[float, float, float]
    """In metres. It tells the data set from another scene in its layout."""


WILDTRACK = DataSet(
    Ground(x=(-3.0, 9.0), y=(-9.0, 27.0), cell=0.025),
    ("CVLab1", "CVLab2", "CVLab3", "CVLab4", "IDIAP1", "IDIAP2", "IDIAP3"),
    (-5.26, 0.45, 9.87),
)
MULTIVIEWX = DataSet(
    Ground(x=(0.0, 25.0), y=(0.0, 16.0), cell=0.025),
    tuple(f"Camera{number}" for number in range(1, 7)),
    (6.67, 0.30, -15.88),
)


@dataclass(frozen=True)
class PublishedLayout:
    cameras: tuple[str, ...]
    """What the calibration files call C1, C2 and so on."""
    intrinsics: str

    @property
    def folders(self) -> list[str]:
        return [f"Image_subsets/C{number + 1}" for number in range(len(self.cameras))]


def find_layout(source: Source) -> PublishedLayout | None:
    names = {found[1].lower(): found[1] for path in source.files if (found := CALIBRATION.fullmatch(path))}
    if not names:
        return None
    last = max((int(found[1]) for path in source.files if (found := IMAGE_FOLDER.match(path))), default=0)
    if last > len(names):
        raise InputError(
            f"{source.root}: Image_subsets goes up to C{last}, but calibrations has files for {len(names)} "
            "cameras"
        )
    # Wildtrack's frames are already undistorted, and it has intrinsics for that.
    undistorted = any(path.lower().startswith("calibrations/intrinsic_zero/") for path in source.files)
    cameras = tuple(names[name] for name in sorted(names, key=natural_key))
    return PublishedLayout(cameras, "intrinsic_zero" if undistorted else "intrinsic")


def read_rig(
    source: Source, layout: PublishedLayout, sizes: list[tuple[int, int]], ground: Ground | None
) -> Rig:
    """The layout records no ground. Without one from the user, the scene must prove to have a data set's."""
    cameras = [_camera(source, layout, number, size) for number, size in enumerate(sizes)]
    if np.median([abs(camera.position[2]) for camera in cameras]) > LOWEST_CENTIMETRES:
        cameras = [dataclasses.replace(camera, translation=camera.translation * 0.01) for camera in cameras]
    if ground:
        return _right_handed(ground, cameras)
    for data_set in (WILDTRACK, MULTIVIEWX):
        if [name.lower() for name in layout.cameras] == [name.lower() for name in data_set.cameras]:
            rig = _right_handed(data_set.ground, cameras)
            people = [person for frame in read_people(source, rig).values() for person in frame]
            fit = boxes_fit(rig, people)
            if fit and rig.ground.contains(positions(people)).all():
                return rig
            # Another scene may keep a data set's cameras. Its boxes then meet, but at other positions.
            same_camera = np.allclose(cameras[0].translation, data_set.first_tvec, atol=0.01)
            if same_camera and (fit or not boxes_meet(rig, people)):
                return rig
    raise InputError(
        f"{source.root} is laid out like Wildtrack or MultiviewX, but is another scene, and that layout does "
        f"not record its ground. Add a {RIG_FILE} with the one line `ground: "
        f"{{x: [0, 8], y: [0, 6], cell: 0.025}}`, giving in metres the grid that its positionID counts, row "
        "by row along x"
    )


def _camera(source: Source, layout: PublishedLayout, number: int, size: tuple[int, int]) -> Camera:
    name = layout.cameras[number]
    paths = [f"calibrations/{layout.intrinsics}/intr_{name}.xml", f"calibrations/extrinsic/extr_{name}.xml"]
    try:
        return posed_camera(f"C{number + 1}", size, from_opencv_files(source, paths, Optics(*size)))
    except InputError as error:
        raise InputError(f"Camera {name}: {error}") from None


def _right_handed(ground: Ground, cameras: list[Camera]) -> Rig:
    """MultiviewX's world is left-handed, which gives negative depths.

    Negated camera coordinates move no pixel but bring the scene in front, and −y keeps R a rotation.
    """
    if 2 * sum(has_negative_depths(camera, ground) for camera in cameras) <= len(cameras):
        return Rig(ground, cameras)
    turn = -np.diag([1, -1, 1])
    return Rig(
        dataclasses.replace(ground, y=(0 - ground.y[1], 0 - ground.y[0]), mirrored=True),
        [
            dataclasses.replace(old, rotation=old.rotation @ turn, translation=-old.translation)
            for old in cameras
        ],
    )


def read_people(source: Source, rig: Rig) -> dict[int, list[Person]]:
    frames = {}
    for path in source.files:
        if found := ANNOTATIONS.fullmatch(path):
            content = source.read(path)
            try:
                people = [_person(entry, rig) for entry in json.loads(content)]
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                raise InputError(
                    f"{source.describe(path)}: not a list of annotated people: {error!r}"
                ) from None
            if len({person.name for person in people}) < len(people):
                raise InputError(f"{source.describe(path)}: two people have the same personID")
            frames[int(found[1])] = people
    return frames


def _person(entry: dict, rig: Rig) -> Person:
    ground = rig.ground
    row, column = divmod(int(entry["positionID"]), ground.shape[1])
    y = ground.y[1] - row * ground.cell if ground.mirrored else ground.y[0] + row * ground.cell
    person = Person(str(entry["personID"]), ground.x[0] + column * ground.cell, y)
    for view in entry["views"]:
        if view["viewNum"] not in range(len(rig.cameras)):
            raise ValueError(f"unknown camera {view['viewNum']}")
        xmin, ymin, xmax, ymax = (float(view[corner]) for corner in CORNERS)
        if not xmin == ymin == xmax == ymax == -1:
            person.boxes[int(view["viewNum"])] = (xmin, ymin, xmax, ymax)
    return person
