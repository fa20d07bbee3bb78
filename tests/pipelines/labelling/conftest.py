import cv2
import numpy as np
import pytest

from fewview_base.typed_files import format_yaml
from fewview_data.files.source import Source
from fewview_data.rigs.site import open_site
from fewview_render.camera import Camera

FRAMES = 24
CAMERAS = [
    Camera.looking_at(name, 160, 120, 110, (x, y, 3.0), (2, 2, 0.6))
    for name, x, y in [("A", -3, -2), ("B", 7, -2), ("C", 2, 8)]
]


class Yard:
    """Three cameras and three walkers. A person is a cylinder here, which is not the labeller's outline."""

    frames, cameras = range(FRAMES), CAMERAS

    def __init__(self, folder):
        self.folder = folder
        cameras = {
            camera.name: {
                "K": camera.K.tolist(),
                "rvec": cv2.Rodrigues(camera.rotation)[0].ravel().tolist(),
                "tvec": camera.translation.tolist(),
            }
            for camera in CAMERAS
        }
        folder.mkdir()
        rig = {"ground": {"x": [0, 4], "y": [0, 4], "cell": 0.1}, "cameras": cameras}
        (folder / "rig.yaml").write_text(format_yaml(rig))
        for frame in self.frames:
            for camera in CAMERAS:
                (folder / camera.name).mkdir(exist_ok=True)
                cv2.imwrite(str(folder / camera.name / f"{frame}.png"), self.picture(camera, frame))

    @property
    def site(self):
        return open_site(Source.open(self.folder))

    @staticmethod
    def places(frame):
        along = 0.13 * frame
        return np.array([(0.5 + along, 0.6), (3.5 - along, 2.0), (0.5 + along, 3.4)])

    @staticmethod
    def box(camera, place, height=1.7):
        turns = np.linspace(0, 2 * np.pi, 16)
        ring = place + 0.17 * np.column_stack([np.cos(turns), np.sin(turns)])
        pixels = camera.project(np.array([(x, y, z) for x, y in ring for z in (0, height)]))
        return np.array([*pixels.min(axis=0), *pixels.max(axis=0), 1.0])

    def boxes(self, height=1.7):
        return {
            frame: [
                np.array([self.box(camera, at, height) for at in self.places(frame)]) for camera in CAMERAS
            ]
            for frame in self.frames
        }

    def picture(self, camera, frame):
        image = np.random.default_rng(frame).integers(95, 105, (120, 160, 3), np.uint8)
        for place in self.places(frame):
            left, top, right, bottom = self.box(camera, place)[:4].round().astype(int).tolist()
            image[top:bottom, left:right] = 250
            image[(top + bottom) // 2 : bottom, left:right] = 10
        return image

    def errors(self, people):
        """The distance from each true place to the nearest label, which must be as many."""
        found = {frame: np.array([(each.x, each.y) for each in people[frame]]) for frame in people}
        assert {len(each) for each in found.values()} == {3}
        return [
            np.linalg.norm(found[frame] - at, axis=1).min() for frame in found for at in self.places(frame)
        ]


@pytest.fixture
def yard(tmp_path):
    return Yard(tmp_path / "yard")
