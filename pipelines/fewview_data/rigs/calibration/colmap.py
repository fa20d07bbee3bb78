"""COLMAP's text model, brought onto the floor and into metres."""

import posixpath
from collections.abc import Iterator

import numpy as np
import scipy

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.rig_file import ColmapSection
from fewview_render.camera import Camera

# The number of focal lengths and of lens coefficients. The latter stand in OpenCV's order.
MODELS = {
    "SIMPLE_PINHOLE": (1, 0),
    "PINHOLE": (2, 0),
    "SIMPLE_RADIAL": (1, 1),
    "RADIAL": (1, 2),
    "OPENCV": (2, 4),
    "FULL_OPENCV": (2, 8),
}
ROUGHEST_FLOOR_METRES = 0.15


class ColmapModel:
    def __init__(self, source: Source, section: ColmapSection) -> None:
        self._source, self._section = source, section
        self._lenses = {line.split()[0]: (place, line) for place, line in self._lines("cameras.txt") if line}
        self._images: dict[str, tuple[str, list[str]]] = {}
        for place, line in self._lines("images.txt"):
            words = line.split(maxsplit=9)
            # Each image's line is followed by one of its keypoints, which are numbers to the end.
            if len(words) == 10 and not words[9].split()[-1].lstrip("-").replace(".", "").isdecimal():
                self._images[words[9].replace("\\", "/")] = place, words

    def camera(self, name: str, image: str | None) -> Camera:
        """That of the image which is named, or else named like the camera or in a folder of its name."""
        found = [
            path
            for path in self._images
            if (image or name).lower() in (path.lower(), *posixpath.splitext(path.lower())[0].split("/"))
        ]
        if len(found) != 1:
            raise InputError(
                f"the COLMAP model has {len(found) or 'no'} images called {image or name}. Name one as this "
                f"camera's `image`, such as {', '.join([*(found or self._images)][:3])}"
            )
        place, words = self._images[found[0]]
        if words[8] not in self._lenses:
            raise InputError(f"{place}: cameras.txt has no camera {words[8]}")
        pose = _floats(words[1:8], place)
        if abs(np.linalg.norm(pose[:4]) - 1) > 0.01:
            raise InputError(f"{place}: QW, QX, QY and QZ are not a unit quaternion")
        rotation = scipy.spatial.transform.Rotation.from_quat(np.roll(pose[:4], -1)).as_matrix()
        origin, axes = self._floor(above=-rotation.T @ pose[4:])
        translation = self._section.scale * (pose[4:] + rotation @ origin)
        width, height, K, lens = _lens(*self._lenses[words[8]])
        return Camera(name, width, height, K, rotation @ axes.T, translation, lens)

    def _floor(self, above: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The origin, and rows for x, y and z, in the model's coordinates."""
        points = np.array(self._section.floor)
        centred = points - points.mean(axis=0)
        _, spread, directions = np.linalg.svd(centred, full_matrices=False)
        up = directions[2] * np.sign(directions[2] @ (above - points[0]))
        origin, ahead = points[:2] - np.outer(centred[:2] @ up, up)
        if spread[1] <= 0.02 * spread[0] or np.allclose(origin, ahead) or not up.any():
            raise InputError("colmap.floor: give points that differ, and do not lie on one line")
        if (roughness := np.abs(centred @ up).max() * self._section.scale) > ROUGHEST_FLOOR_METRES:
            raise InputError(
                f"colmap.floor: the points are not on one plane; one is {roughness:.2f} m off it"
            )
        x = (ahead - origin) / np.linalg.norm(ahead - origin)
        return origin, np.stack([x, np.cross(up, x), up])

    def _lines(self, file: str) -> Iterator[tuple[str, str]]:
        path = posixpath.normpath(posixpath.join(self._section.model.replace("\\", "/"), file))
        if not (found := self._source.find(path)):
            raise InputError(
                f"{self._source.describe(path)} is missing. `colmap model_converter --output_type TXT` "
                "writes it"
            )
        text = self._source.read(found).decode("utf-8-sig", errors="replace")
        for number, line in enumerate(text.splitlines(), 1):
            if not line.lstrip().startswith("#"):
                yield f"{found}, line {number}", line.strip()


def _lens(place: str, line: str) -> tuple[int, int, np.ndarray, np.ndarray]:
    _, model, *words = [*line.split(), ""]
    if model.upper() not in MODELS:
        raise InputError(f"{place}: the camera model {model} is not read. Use one of {', '.join(MODELS)}")
    (focals, bends), numbers = MODELS[model.upper()], _floats(words[:-1], place)
    if len(numbers) != 4 + focals + bends or numbers[: 2 + focals].min() <= 0:
        raise InputError(f"{place}: {model} has a width, a height and {2 + focals + bends} parameters")
    focal, centre, lens = np.split(numbers[2:], [focals, focals + 2])
    centre -= 0.5  # COLMAP's first pixel has its centre at (0.5, 0.5)
    K = np.array([[focal[0], 0, centre[0]], [0, focal[-1], centre[1]], [0, 0, 1]])
    return int(numbers[0]), int(numbers[1]), K, np.pad(lens, (0, max(4 - bends, 0)))


def _floats(words: list[str], place: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(words, float)
    except ValueError:
        raise InputError(f"{place}: expected numbers, found {' '.join(words)[:60]!r}") from None
