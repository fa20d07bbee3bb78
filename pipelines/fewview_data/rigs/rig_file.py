"""`rig.yaml`: the ground and each camera's calibration."""

from typing import Annotated, Any, Self

import cv2
import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fewview_base.errors import InputError
from fewview_base.typed_files import format_yaml, parse_yaml, suggestion
from fewview_data.rigs.calibration.fitting import Optics
from fewview_data.rigs.calibration.floor_points import solve_camera
from fewview_data.rigs.ground import FIELD_UNIT_METRES, Ground
from fewview_data.rigs.rig import Rig
from fewview_render.camera import Camera

RIG_FILE = "rig.yaml"
MAX_CAMERAS = 256
MAX_CELLS = 25_000_000
MAX_SIDE_METRES = 500


def _flattened(value: Any) -> Any:
    """OpenCV hands out vectors as a row or a column of a matrix, and people paste them that way."""
    if not isinstance(value, list):
        return value
    return [number for part in value for number in (part if isinstance(part, list) else [part])]


Numbers = Annotated[list[float], BeforeValidator(_flattened)]


class _Section(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError(f"expected the keys {', '.join(cls.model_fields)}")
        for key in given.keys() - cls.model_fields.keys():
            raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        return given


class Calibration(_Section):
    """A camera, short of the size of its images."""

    K: Annotated[Numbers, Field(min_length=9, max_length=9)] | None = None
    distortion: Numbers | None = None
    rvec: Annotated[Numbers, Field(min_length=3, max_length=3)] | None = None
    tvec: Annotated[Numbers, Field(min_length=3, max_length=3)] | None = None
    points: Annotated[list[tuple[float, float, float, float]], Field(min_length=4)] | None = None
    offset: float | None = None
    """Seconds by which this camera's video started later than the first camera's."""

    @model_validator(mode="after")
    def _is_a_camera(self) -> Self:
        if self.points:
            return self
        if not (self.K and self.rvec and self.tvec):
            raise ValueError("give K, rvec and tvec, or points")
        if self.K[6:] != [0, 0, 1] or self.K[0] <= 0 or self.K[4] <= 0:
            raise ValueError("K must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0")
        if len(self.distortion or []) not in (0, 4, 5, 8, 12, 14):
            raise ValueError("distortion must hold 4, 5, 8, 12 or 14 of OpenCV's coefficients")
        return self

    def camera(self, name: str, height: int, width: int) -> Camera:
        if self.points:
            return solve_camera(name, Optics(height, width), np.array(self.points)).camera
        rotation = cv2.Rodrigues(np.array(self.rvec))[0]
        lens = np.array(self.distortion or [])
        return Camera(name, width, height, np.array(self.K), rotation, np.array(self.tvec), lens)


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


class _RigFile(_Section):
    ground: _GroundSection
    cameras: dict[str, Calibration] = Field(min_length=1, max_length=MAX_CAMERAS)


def parse_rig_file(content: bytes, name: str) -> tuple[Ground, dict[str, Calibration]]:
    document = validated(_RigFile, parse_yaml(content, name), name)
    if len({camera.lower() for camera in document.cameras}) < len(document.cameras):
        raise InputError(f"{name}: two cameras' names differ only in letter case")
    return Ground(**document.ground.model_dump()), document.cameras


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
