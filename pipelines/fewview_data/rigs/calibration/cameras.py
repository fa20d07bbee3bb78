"""Each entry of a `rig.yaml` as a camera, however its calibration is given."""

import dataclasses
import functools

import cv2
import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.calibration.colmap import ColmapModel
from fewview_data.rigs.calibration.fitting import Optics
from fewview_data.rigs.calibration.floor_points import solve_camera
from fewview_data.rigs.calibration.opencv_files import read_opencv_file
from fewview_data.rigs.projection import has_negative_depths, resize_matrix
from fewview_data.rigs.rig_file import RIG_FILE, Calibration, RigFile, validated
from fewview_render.camera import Camera


class Calibrator:
    """`notes` collects what the user should know of the cameras made so far."""

    def __init__(self, source: Source, rig_file: RigFile) -> None:
        self._source, self._rig_file = source, rig_file
        self.notes: list[str] = []

    def camera(self, name: str, size: tuple[int, int], pixel_aspect: float = 1) -> Camera:
        """For pictures of this (height, width)."""
        try:
            return self._camera(name, Optics(*size, pixel_aspect))
        except InputError as error:
            raise InputError(f"{self._source.describe(RIG_FILE)}: camera {name}: {error}") from None

    def _camera(self, name: str, optics: Optics) -> Camera:
        entry, ground = self._with_files(self._rig_file.cameras[name], optics), self._rig_file.floor
        if entry.points:
            if entry.rvec or entry.R or entry.tvec:
                raise InputError("it has both points and a pose; remove one of them")
            if entry.K:
                lens = np.array(entry.distortion) if entry.distortion else None
                optics = dataclasses.replace(optics, K=np.reshape(entry.K, (3, 3)), distortion=lens)
            elif entry.distortion:
                raise InputError("its distortion means nothing without its K")
            camera, notes = solve_camera(name, optics, np.array(entry.points), ground)
            self.notes += [f"Camera {name}: {note}" for note in notes]
            return camera
        if self._rig_file.colmap and not entry.K:
            camera = self._colmap.camera(name, entry.image)
            K = _rescaled(camera.K, (camera.height, camera.width), optics)
            return dataclasses.replace(camera, height=optics.height, width=optics.width, K=K)
        camera = posed_camera(name, (optics.height, optics.width), entry)
        if not (ground and has_negative_depths(camera, ground)):
            return camera
        if not self._rig_file.negative_depths:
            raise InputError(
                "it sees none of the ground, or little, since that lies behind it at negative depths. A "
                "left-handed world, such as Unity's, gives these with the right pixels: then add "
                "`negative_depths: true`. For a pose from OpenGL or Blender, negate the last two rows of R "
                "and tvec instead"
            )
        # Negated camera coordinates move no pixel. One that solvePnP mirrored in the floor comes back up.
        upright = np.diag([1, 1, np.sign(camera.position[2])])
        return dataclasses.replace(
            camera, rotation=-camera.rotation @ upright, translation=-camera.translation
        )

    @functools.cached_property
    def _colmap(self) -> ColmapModel:
        assert self._rig_file.colmap
        return ColmapModel(self._source, self._rig_file.colmap)

    def _with_files(self, entry: Calibration, optics: Optics) -> Calibration:
        """What is typed wins over what its files hold."""
        typed = entry.model_dump(exclude_none=True)
        read = from_opencv_files(self._source, entry.opencv or [], optics).model_dump(exclude_none=True)
        overruled = {"rvec", "tvec"} if entry.points else {"rvec"} if entry.R else set()
        return Calibration(**{key: read[key] for key in read.keys() - overruled} | typed)


def from_opencv_files(source: Source, paths: list[str], optics: Optics) -> Calibration:
    parts = {key: value for path in paths for key, value in read_opencv_file(source, path).items()}
    size = [*parts.pop("height", []), *parts.pop("width", [])]
    entry: Calibration = validated(Calibration, parts, " and ".join(paths))
    if entry.K and len(size) == 2 and min(size) >= 1:
        entry.K = (
            _rescaled(np.reshape(entry.K, (3, 3)), (int(size[0]), int(size[1])), optics).ravel().tolist()
        )
    return entry


def posed_camera(name: str, size: tuple[int, int], entry: Calibration) -> Camera:
    turn = entry.R or entry.rvec
    if not (entry.K and turn and entry.tvec):
        lacking = [key for key, part in {"K": entry.K, "rvec": turn, "tvec": entry.tvec}.items() if not part]
        raise InputError(
            f"it has no {' and no '.join(lacking)}. Give K, rvec and tvec, or floor points, which "
            "`fewview calibrate` lets you click"
        )
    # Through Rodrigues, a matrix that was typed with few digits becomes an exact rotation.
    rvec = np.array(turn) if len(turn) == 3 else cv2.Rodrigues(np.reshape(turn, (3, 3)))[0]
    lens = np.array(entry.distortion or [])
    return Camera(
        name, size[1], size[0], np.array(entry.K), cv2.Rodrigues(rvec)[0], np.array(entry.tvec), lens
    )


def _rescaled(K: np.ndarray, size: tuple[int, int], optics: Optics) -> np.ndarray:
    if abs(size[0] / size[1] * optics.width / optics.height - 1) > 0.01:
        raise InputError(
            f"it was calibrated at {size[1]}×{size[0]}, and its {optics.width}×{optics.height} pictures have "
            "another shape"
        )
    return resize_matrix(size, (optics.height, optics.width)) @ K
