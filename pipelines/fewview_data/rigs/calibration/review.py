"""Each camera of a site: its picture, and its calibration or what stands in the way of one."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.rigs.calibration.cameras import Calibrator
from fewview_data.rigs.calibration.floor_points import floor_errors, pixel_errors
from fewview_data.rigs.frames.finding import image_folders, open_frames, videos
from fewview_data.rigs.frames.reader import ViewReader
from fewview_data.rigs.rig_file import MAX_CAMERAS, RigFile
from fewview_render.camera import Camera

MOST_TRIES = 500  # frames, to get past a damaged stretch


@dataclass
class CameraReview:
    name: str
    picture: np.ndarray
    points: np.ndarray
    """[n, 4] rows of u, v, x, y."""
    camera: Camera | None = None
    problem: str | None = None
    notes: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, Any]:
        found: dict[str, Any] = {"problem": self.problem, "notes": self.notes}
        if not self.camera:
            return found
        errors = np.column_stack(
            [pixel_errors(self.camera, self.points), floor_errors(self.camera, self.points)]
        )
        return found | {
            "position": self.camera.position.round(3).tolist(),
            "focal_px": round(self.camera.K[1, 1], 1),
            "errors": [
                {"px": None if np.isnan(px) else px, "metres": None if np.isnan(metres) else metres}
                for px, metres in errors.round(3).tolist()
            ],
        }


def review_cameras(source: Source, rig_file: RigFile, frame: int = 0) -> list[CameraReview]:
    """Those of the rig file, and then any others that have a video or a folder of frames."""
    recorded = [*(paths[0].rpartition(".")[0] for paths in videos(source).values()), *image_folders(source)]
    names: dict[str, str] = {}
    for name in [*rig_file.cameras, *recorded]:
        names.setdefault(composed(name).lower(), name)
    if not 0 < len(names) <= MAX_CAMERAS:
        raise InputError(
            f"{source.root} has {len(names):,} cameras. A site has 1 to {MAX_CAMERAS}, each a video such as "
            "door.mp4, or a folder of numbered images"
        )
    return [_review(source, rig_file, name, frame) for name in names.values()]


def _review(source: Source, rig_file: RigFile, name: str, first: int) -> CameraReview:
    frames = open_frames(source, [name])
    with ViewReader(source) as reader:
        numbers = [number for number in frames.numbers if number >= first][:MOST_TRIES]
        pictures = (reader.read(frames.views(number)[0]) for number in numbers)
        if (picture := next((picture for picture in pictures if picture is not None), None)) is None:
            raise InputError(f"{source.root}: camera {name} has no video or image from frame {first} on")
    entry = rig_file.cameras.get(name)
    review = CameraReview(name, picture, np.reshape((entry and entry.points) or [], (-1, 4)))
    if rig_file.is_calibrated(name):
        calibrator = Calibrator(source, rig_file)
        try:
            review.camera = calibrator.camera(name, picture.shape[:2], frames.pixel_aspects.get(0, 1))
        except InputError as error:
            review.problem = str(error)
        review.notes = calibrator.notes
    return review
