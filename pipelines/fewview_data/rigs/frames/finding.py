"""Telling from a folder's files what each camera recorded."""

from collections import Counter
from collections.abc import Sequence

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.rigs.frames.images import DIGITS, IMAGE, ImageFrames, images_in
from fewview_data.rigs.frames.timeline import VideoFrames

VIDEO_SUFFIXES = "mp4 m4v mov 3gp mkv webm avi ts mts m2ts mpg mpeg flv wmv asf ogv mxf dav".split()  # noqa: SIM905

Frames = ImageFrames | VideoFrames
"""Both give `numbers`, `every(step)`, `views(frame)`, `time(frame)`, the cameras' `sizes`, and `notes`."""


def open_frames(
    source: Source, names: Sequence[str], offsets: Sequence[float | None] | None = None
) -> Frames:
    """A camera that has recorded nothing has no size and no views. Images win over videos beside them."""
    offsets = offsets or [None] * len(names)
    found = videos(source)
    files = [found.get(composed(name).lower(), []) for name in names]
    images = images_in(source, names)
    if all(paths or not video for paths, video in zip(images, files, strict=True)):
        if shifted := [name for name, offset in zip(names, offsets, strict=True) if offset]:
            raise InputError(
                f"{source.root}: camera {shifted[0]} has an offset, which is for videos. Images of the same "
                "number must show the same moment"
            )
        return ImageFrames(source, names)
    for name, paths, video in zip(names, images, files, strict=True):
        if paths and not video:
            raise InputError(
                f"{source.describe(name)}: this camera has images and others have videos, which cannot be "
                "lined up since images have no times. Give every camera the same kind"
            )
        if len(video) > 1:
            raise InputError(f"{source.root}: camera {name} has both {video[0]} and {video[1]}; remove one")
    return VideoFrames(source, [video[0] if video else None for video in files], offsets)


def videos(source: Source) -> dict[str, list[str]]:
    """The videos at the top of the folder, by their camera's name in lower case."""
    found: dict[str, list[str]] = {}
    for path in source.files:
        name, _, suffix = composed(path).lower().rpartition(".")
        if name and "/" not in path and suffix in VIDEO_SUFFIXES:
            found.setdefault(name, []).append(path)
    return found


def image_folders(source: Source) -> Counter[str]:
    """The folders at the top that hold numbered images, with how many."""
    return Counter(
        folder
        for folder, _, name in (path.partition("/") for path in source.files)
        if "/" not in name and (image := IMAGE.fullmatch(name)) and DIGITS.search(image[1])
    )
