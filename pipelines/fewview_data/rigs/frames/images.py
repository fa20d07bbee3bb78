"""Finding each camera's numbered images."""

import re
from collections import Counter
from collections.abc import Sequence

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.rigs.frames.reader import View
from fewview_data.sources.photos import photo_size

IMAGE = re.compile(r"(.+)\.(jpe?g|png)", re.IGNORECASE)
DIGITS = re.compile("([0-9]+)")
MOST_DIGITS = 15


class ImageFrames:
    """Images of the same number were taken at the same moment."""

    def __init__(self, source: Source, folders: Sequence[str]) -> None:
        self._files = [_by_frame(source, paths) for paths in images_in(source, folders)]
        self.numbers = sorted({frame for files in self._files for frame in files})
        self.sizes = [_first_size(source, files) for files in self._files]
        self.pixel_aspects: dict[int, float] = {}
        self.notes: list[str] = []

    def every(self, step: int) -> list[int]:
        return self.numbers[::step]

    def time(self, frame: int) -> float | None:
        return None

    def views(self, frame: int) -> list[View | None]:
        return [files.get(frame) for files in self._files]


def images_in(source: Source, folders: Sequence[str]) -> list[list[str]]:
    found: dict[str, list[str]] = {composed(folder).lower(): [] for folder in folders}
    for path in source.files:
        folder, _, name = composed(path).lower().rpartition("/")
        if folder in found and IMAGE.fullmatch(name):
            found[folder].append(path)
    return list(found.values())


def _by_frame(source: Source, paths: list[str]) -> dict[int, str]:
    """The frame is the one number that changes from name to name, as in cam2_0025.jpg."""
    names = {path: DIGITS.split(path.rpartition("/")[2].rpartition(".")[0].lower()) for path in paths}
    if not names:
        return {}
    ((words, _),) = Counter(tuple(parts[::2]) for parts in names.values()).most_common(1)
    numbers = {path: parts[1::2] for path, parts in names.items()}
    changing = [place for place, run in enumerate(zip(*numbers.values(), strict=False)) if len({*run}) > 1]
    frames: dict[int, str] = {}
    for path, parts in names.items():
        if tuple(parts[::2]) != words or len(words) == 1 or max(map(len, numbers[path])) > MOST_DIGITS:
            raise InputError(
                f"{source.describe(path)}: an image is named by its frame number, like the others of its "
                "folder, as in 25.jpg or frame_0025.jpg"
            )
        frame = int(numbers[path][changing[-1] if changing else -1])
        if twin := frames.get(frame):
            raise InputError(f"{source.describe(path)}: the same frame as {twin}; remove one of them")
        frames[frame] = path
    if len(changing) > 1:
        raise InputError(
            f"{source.describe(paths[0])}: several numbers change between the names in this folder, so it "
            "is unclear which is the frame. Rename the images, as in 25.jpg or frame_0025.jpg"
        )
    return dict(sorted(frames.items()))


def _first_size(source: Source, files: dict[int, str]) -> tuple[int, int] | None:
    for path in files.values():
        try:
            return photo_size(source.read(path), path)
        except InputError:
            continue  # reported with its frame
    return None
