"""Reading a view, whether it is an image file or a picture in a video."""

import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.frames.decoder import VideoDecoder
from fewview_data.rigs.frames.timeline import VideoView
from fewview_data.rigs.frames.video_files import Orientation
from fewview_data.rigs.projection import stretch
from fewview_data.sources.deep_images import deep_size
from fewview_data.sources.levels import Scale, find_levels
from fewview_data.sources.photos import photo_size, stored_photo
from fewview_render.codec import decode_image

View = str | VideoView
"""Where one camera's picture of one frame stands: an image's path, or a place in a video."""


class ViewReader:
    """Keeps each video open where it last read, so ask for a camera's views in order.

    `expected` are the views that may be asked for somewhat out of order. Threads may share a reader, and one
    that is pickled starts afresh.
    """

    def __init__(
        self, source: Source, expected: Iterable[View | None] = (), scale: Scale | None = None
    ) -> None:
        self.source = source
        self.scale = scale or Scale(find_levels(source, list(source.files)))
        self._expected: dict[str, set[int]] = defaultdict(set)
        for view in expected:
            if isinstance(view, VideoView):
                self._expected[view.video.path].add(view.stamp)
        self._videos: dict[str, tuple[VideoDecoder, VideoReformatter]] = {}
        self._locks: dict[str, threading.Lock] = {}
        # A worker gets a new reader for each chunk, and a decoder's frames must not wait for the collector.
        weakref.finalize(self, _close, self._videos)

    def __reduce__(self) -> tuple[Any, ...]:
        return ViewReader, (self.source, (), self.scale)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        _close(self._videos)

    def read(self, view: View | None, size: tuple[int, int] | None = None) -> np.ndarray | None:
        """Upright uint8, RGB [H, W, 3] or grey [H, W], stretched to a (height, width) if one is given.

        None stands for no view, or for a damaged stretch of a video. A damaged image file is an InputError.
        """
        if view is None:
            return None
        if isinstance(view, str):
            image = read_image(self.source.read(view), view, self.scale)
            return image if size in (None, image.shape[:2]) else stretch(image, size or image.shape[:2])
        path = view.video.path
        with self._locks.setdefault(path, threading.Lock()):
            if path not in self._videos:
                decoder = VideoDecoder(self.source, view.video, self._expected[path])
                self._videos[path] = decoder, VideoReformatter()
            decoder, reformatter = self._videos[path]
            picture = decoder.picture(view)
            return None if picture is None else _upright(picture, view.video.orientation, size, reformatter)


def _close(videos: dict[str, tuple[VideoDecoder, VideoReformatter]]) -> None:
    while videos:
        videos.popitem()[1][0].close()


def keyframe_of(views: Iterable[View | None]) -> int | None:
    """That of a frame's first view, for `Item.keyframe`."""
    return next((view.keyframe for view in views if isinstance(view, VideoView)), None)


def read_image(content: bytes, path: str, scale: Scale) -> np.ndarray:
    if deep_size(content):
        content = stored_photo(content, path, photo_size(content, path), scale)
    try:
        return decode_image(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _upright(
    picture: av.VideoFrame, turn: Orientation, size: tuple[int, int] | None, reformatter: VideoReformatter
) -> np.ndarray:
    image: np.ndarray = reformatter.reformat(picture, format="rgb24", threads=1).to_ndarray()
    image = image.transpose(1, 0, 2) if turn.transpose else image
    image = np.ascontiguousarray(image[:: -1 if turn.flip_y else 1, :: -1 if turn.flip_x else 1])
    return image if size is None or size == image.shape[:2] else stretch(image, size)
