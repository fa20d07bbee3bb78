"""Each camera's numbered images, frame by frame."""

from collections.abc import Sequence
from typing import Any

from fewview_data.files.source import Source
from fewview_data.rigs.frames.images import ImageFrames


def numbered_images(source: Source, folders: Sequence[str]) -> dict[int, Any]:
    frames = ImageFrames(source, folders)
    return {frame: frames.views(frame) for frame in frames.numbers}
