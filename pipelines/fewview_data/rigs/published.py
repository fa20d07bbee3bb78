"""Wildtrack and MultiviewX as published, converted to metres in a right-handed world with z up."""

import dataclasses
import json
import re
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.labels import CORNERS
from fewview_data.rigs.rig import Person, Rig
from fewview_data.rigs.rig_file import Calibration, validated
from fewview_render.camera import Camera

ANNOTATIONS = re.compile(r"annotations_positions/([0-9]{1,15})\.json", re.IGNORECASE)


@dataclass(frozen=True)
class DataSet:
    ground: Ground
    cameras: tuple[str, ...]
    """What the calibration files call C1, C2 and so on."""
    intrinsics: str
    unit_metres: float

    @property
    def folders(self) -> list[str]:
        return [f"Image_subsets/C{number + 1}" for number in range(len(self.cameras))]


WILDTRACK = DataSet(
    Ground(x=(-3.0, 9.0), y=(-9.0, 27.0), cell=0.025),
    ("CVLab1", "CVLab2", "CVLab3", "CVLab4", "IDIAP1", "IDIAP2", "IDIAP3"),
    "intrinsic_zero",  # the published frames are already undistorted
    unit_metres=0.01,
)
MULTIVIEWX = DataSet(
    Ground(x=(0.0, 25.0), y=(-16.0, 0.0), cell=0.025, mirrored=True),
    tuple(f"Camera{number}" for number in range(1, 7)),
    "intrinsic",
    unit_metres=1,
)


def identify(source: Source) -> DataSet | None:
    calibrations = [path.lower() for path in source.files if path.lower().startswith("calibrations/")]
    for data_set in (WILDTRACK, MULTIVIEWX):
        endings = tuple(f"_{camera.lower()}.xml" for camera in data_set.cameras)
        if any(path.endswith(endings) for path in calibrations):
            return data_set
    return None


def read_rig(source: Source, data_set: DataSet, sizes: list[tuple[int, int]]) -> Rig:
    cameras = []
    for number, (name, size) in enumerate(zip(data_set.cameras, sizes, strict=True), 1):
        intrinsics = f"calibrations/{data_set.intrinsics}/intr_{name}.xml"
        K, distortion = _read_xml(source, intrinsics, "camera_matrix", "distortion_coefficients")
        rvec, tvec = _read_xml(source, f"calibrations/extrinsic/extr_{name}.xml", "rvec", "tvec")
        metres = [value * data_set.unit_metres for value in tvec]
        fields = {"K": K, "distortion": distortion, "rvec": rvec, "tvec": metres}
        calibration = validated(Calibration, fields, f"{source.describe('calibrations')}: camera {name}")
        camera = calibration.camera(f"C{number}", *size)
        cameras.append(_unmirrored(camera) if data_set.ground.mirrored else camera)
    return Rig(data_set.ground, cameras)


def read_people(source: Source, data_set: DataSet) -> dict[int, list[Person]]:
    frames = {}
    for path in source.files:
        if found := ANNOTATIONS.fullmatch(path):
            content = source.read(path)
            try:
                people = [_person(entry, data_set) for entry in json.loads(content)]
            except (ValueError, KeyError, TypeError, RecursionError) as error:
                raise InputError(
                    f"{source.describe(path)}: not a list of annotated people: {error!r}"
                ) from None
            if len({person.name for person in people}) < len(people):
                raise InputError(f"{source.describe(path)}: two people have the same personID")
            frames[int(found[1])] = people
    return frames


def _person(entry: dict, data_set: DataSet) -> Person:
    ground = data_set.ground
    row, column = divmod(int(entry["positionID"]), ground.shape[1])
    y = ground.y[1] - row * ground.cell if ground.mirrored else ground.y[0] + row * ground.cell
    person = Person(str(entry["personID"]), ground.x[0] + column * ground.cell, y)
    for view in entry["views"]:
        if view["viewNum"] not in range(len(data_set.cameras)):
            raise ValueError(f"unknown camera {view['viewNum']}")
        xmin, ymin, xmax, ymax = (float(view[corner]) for corner in CORNERS)
        if not xmin == ymin == xmax == ymax == -1:
            person.boxes[int(view["viewNum"])] = (xmin, ymin, xmax, ymax)
    return person


def _unmirrored(camera: Camera) -> Camera:
    """Negated camera coordinates move no pixel but bring the scene in front; −y keeps R a rotation."""
    rotation = -camera.rotation @ np.diag([1, -1, 1])
    return dataclasses.replace(camera, rotation=rotation, translation=-camera.translation)


def _read_xml(source: Source, path: str, *tags: str) -> list[list[float]]:
    """The numbers under each tag, which is an OpenCV matrix or plain text."""
    if not (found := source.find(path)):
        raise InputError(f"{source.describe(path)}: this calibration file is missing")
    content = source.read(found)
    try:
        root = ElementTree.fromstring(content)
        texts = [root.findtext(f"{tag}/data") or root.findtext(tag) or "" for tag in tags]
        return [[float(word) for word in text.split()] for text in texts]
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{source.describe(found)}: not an OpenCV calibration file: {error}") from None
