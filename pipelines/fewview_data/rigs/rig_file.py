"""`rig.yaml`: the ground and each camera's calibration."""

from typing import Annotated, Any, Self

import cv2
import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fewview_base.errors import InputError
from fewview_base.typed_files import format_yaml, parse_yaml, suggestion
from fewview_data.files.source import Source
from fewview_data.rigs.ground import FIELD_UNIT_METRES, Ground
from fewview_data.rigs.rig import Rig

RIG_FILE = "rig.yaml"
MAX_CAMERAS = 256
MAX_POINTS = 500
MAX_CELLS = 25_000_000
MAX_SIDE_METRES = 500


def _flattened(value: Any) -> Any:
    """OpenCV hands out vectors as a row or a column of a matrix, and people paste them that way."""
    if not isinstance(value, list):
        return value
    return [number for part in value for number in (part if isinstance(part, list) else [part])]


Number = Annotated[float, Field(ge=-1e9, le=1e9)]
Numbers = Annotated[list[Number], BeforeValidator(_flattened)]


class _Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict | None):
            raise ValueError(f"expected the keys {', '.join(cls.model_fields)}")
        known, values = {key.lower(): key for key in cls.model_fields}, {}
        for key, value in (given or {}).items():
            if not (name := known.get(str(key).lower())):
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
            if name in values:
                raise ValueError(f"{name} is given twice")
            values[name] = value
        return values


class Calibration(_Section):
    """What is known of a camera. `calibration.cameras` tells whether it is enough."""

    K: Annotated[Numbers, Field(min_length=9, max_length=9)] | None = None
    distortion: Numbers | None = None
    rvec: Numbers | None = None
    R: Annotated[Numbers, Field(min_length=9, max_length=9)] | None = None
    tvec: Annotated[Numbers, Field(min_length=3, max_length=3)] | None = None
    points: Annotated[list[list[Number]], Field(max_length=MAX_POINTS)] | None = None
    """Pixels and their places on the floor."""
    opencv: Annotated[list[str], BeforeValidator(lambda given: _flattened([given]))] | None = None
    """Files that hold any of the above."""
    image: str | None = None
    """Its image in the COLMAP model."""
    offset: Number | None = None
    """Seconds by which this camera's video started later than the first camera's."""

    @model_validator(mode="after")
    def _is_a_camera(self) -> Self:
        if self.K and (self.K[6:] != [0, 0, 1] or self.K[0] <= 0 or self.K[4] <= 0):
            raise ValueError("K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0")
        if len(self.distortion or []) not in (0, 4, 5, 8, 12, 14):
            raise ValueError("distortion must hold 4, 5, 8, 12 or 14 of OpenCV's coefficients")
        if self.R and self.rvec:
            raise ValueError("give rvec or R, not both")
        if len(turn := self.R or self.rvec or []) not in (0, 3, 9):
            raise ValueError("rvec must hold 3 numbers")
        if len(turn) == 9:
            matrix = np.reshape(turn, (3, 3))
            if not np.allclose(matrix @ matrix.T, np.eye(3), atol=0.02) or np.linalg.det(matrix) < 0:
                raise ValueError(
                    "R is no rotation: its rows must be right-handed unit vectors at right angles"
                )
        for number, point in enumerate(self.points or [], 1):
            if len(point) != 4:
                raise ValueError(
                    f"point {number} holds {len(point)} numbers; write [u, v, x, y], with decimal points"
                )
        return self


class ColmapSection(_Section):
    model: str
    """The folder of cameras.txt and images.txt."""
    scale: Number = Field(gt=0)
    """Metres for each of the model's units."""
    floor: list[tuple[Number, Number, Number]] = Field(min_length=3, max_length=MAX_POINTS)
    """Points of the model that lie on the floor. The first is the origin, and the second lies along x."""


class _GroundSection(_Section):
    x: tuple[float, float]
    y: tuple[float, float]
    cell: float = Field(FIELD_UNIT_METRES, ge=0.001)

    @model_validator(mode="after")
    def _is_a_floor(self) -> Self:
        width, length = (high - low for low, high in (self.x, self.y))
        if min(width, length) < self.cell:
            raise ValueError("x and y are each [min, max], at least one cell apart")
        if max(width, length) > MAX_SIDE_METRES or width * length / self.cell**2 > MAX_CELLS:
            raise ValueError(
                f"{width:g} × {length:g} m in cells of {self.cell:g} m passes the limit of "
                f"{MAX_SIDE_METRES} m a side or {MAX_CELLS:,} cells. Is it in metres?"
            )
        return self


class RigFile(_Section):
    """As typed, and perhaps not finished."""

    ground: _GroundSection | None = None
    cameras: dict[str, Calibration] = Field(default={}, max_length=MAX_CAMERAS)
    colmap: ColmapSection | None = None
    negative_depths: bool = False
    """The calibration puts what a camera sees behind it, as that of a left-handed world does."""
    plan_width: Number | None = Field(default=None, gt=0)
    """The metres across the floor plan's picture, which only the page of `fewview calibrate` needs."""

    @property
    def floor(self) -> Ground | None:
        return Ground(**self.ground.model_dump()) if self.ground else None

    def is_calibrated(self, camera: str) -> bool:
        """Whether anything is said of where it stands, rightly or not."""
        entry = self.cameras.get(camera)
        return bool(entry and (self.colmap or any(entry.model_dump(exclude={"offset"}).values())))


def parse_rig_file(content: bytes, name: str) -> RigFile:
    document: RigFile = validated(RigFile, parse_yaml(content, name), name)
    if len({camera.lower() for camera in document.cameras}) < len(document.cameras):
        raise InputError(f"{name}: two cameras' names differ only in letter case")
    return document


def read_rig_file(source: Source) -> RigFile | None:
    path = source.find(RIG_FILE)
    return parse_rig_file(source.read(path), source.describe(path)) if path else None


def validated(section: type[BaseModel], document: Any, name: str) -> Any:
    try:
        return section.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) + ": " * bool(first["loc"])
        raise InputError(f"{name}: {place}{first['msg'].removeprefix('Value error, ')}") from None


def format_rig_file(rig: Rig) -> str:
    cameras = {
        camera.name: {
            "K": camera.K.tolist(),
            "distortion": None if camera.distortion is None else camera.distortion.tolist(),
            "rvec": cv2.Rodrigues(camera.rotation)[0].ravel().tolist(),
            "tvec": camera.translation.tolist(),
        }
        for camera in rig.cameras
    }
    ground = {"x": list(rig.ground.x), "y": list(rig.ground.y), "cell": rig.ground.cell}
    return format_yaml({"ground": ground, "cameras": cameras})
