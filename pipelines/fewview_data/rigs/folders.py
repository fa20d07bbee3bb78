"""Finding each camera's numbered images."""

import re
from collections.abc import Sequence

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.sources.photos import photo_size

IMAGE = re.compile(r"(.+)\.(jpe?g|png)", re.IGNORECASE)


def find_file(source: Source, path: str) -> str | None:
    """The source's own spelling of a path, whatever its letter case."""
    return next((found for found in source.files if found.lower() == path.lower()), None)


def numbered_images(source: Source, folders: Sequence[str]) -> dict[int, list[str | None]]:
    """For each frame, in order, the file in each folder."""
    cameras = {composed(folder).lower(): camera for camera, folder in enumerate(folders)}
    frames: dict[int, list[str | None]] = {}
    for path in source.files:
        folder, _, name = composed(path).lower().rpartition("/")
        if folder not in cameras or not (image := IMAGE.fullmatch(name)):
            continue
        if not re.fullmatch("[0-9]{1,15}", image[1]):
            raise InputError(f"{source.describe(path)}: an image is named by its frame number, as in 25.jpg")
        files = frames.setdefault(int(image[1]), [None] * len(folders))
        if twin := files[cameras[folder]]:
            raise InputError(f"{source.describe(path)}: the same frame as {twin}; remove one of them")
        files[cameras[folder]] = path
    return dict(sorted(frames.items()))


def image_sizes(
    source: Source, folders: Sequence[str], frames: dict[int, list[str | None]]
) -> list[tuple[int, int]]:
    """Each camera's (height, width), from its first readable image."""
    return [
        _first_size(source, folder, [path for files in frames.values() if (path := files[camera])])
        for camera, folder in enumerate(folders)
    ]


def _first_size(source: Source, folder: str, paths: list[str]) -> tuple[int, int]:
    for path in paths:
        try:
            return photo_size(source.read(path), path)
        except InputError:
            continue  # reported with its frame
    raise InputError(f"{source.describe(folder)}: this camera has no readable .jpg or .png image")
