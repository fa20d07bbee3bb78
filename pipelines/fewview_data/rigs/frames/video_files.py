"""Opening a video, and listing its frames without decoding them."""

import array
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from fewview_base.errors import InputError
from fewview_data.files.source import Source

# Without this list, FFmpeg would take a playlist for a video and fetch the files that it names.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dhav"
PACKETS_TO_FIRST_PICTURE = 5000


class Orientation(NamedTuple):
    """What makes a decoded picture upright, in this order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False


class Video(NamedTuple):
    """What a decoder needs to know of a file."""

    path: str
    orientation: Orientation
    coding_order: bool
    """Timestamps count the frames as they are stored, not as they are shown. AVI does this to H.264."""


@dataclass(frozen=True)
class VideoIndex:
    video: Video
    size: tuple[int, int]
    """The upright height and width."""
    pixel_aspect: float
    """An upright pixel's width over its height."""
    stamps: np.ndarray
    """The timestamp of each frame, ascending."""
    keyframes: np.ndarray
    """The timestamps at which decoding can start."""
    tick: float
    """Seconds for each step of a timestamp."""
    start: float
    """Seconds by which the file itself says that its first frame is late."""


@contextlib.contextmanager
def open_video(source: Source, path: str) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    with source.open_file(path) as file:
        try:
            options = {"format_whitelist": CONTAINERS}
            container = av.open(file, "r", container_options=options, metadata_errors="ignore")
        except (av.FFmpegError, OSError):
            raise InputError(
                f"{source.describe(path)}: not a video, or its recording was cut off before it was closed"
            ) from None
        with container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
                raise InputError(f"{source.describe(path)}: holds no video that FFmpeg can decode")
            stream.codec_context.thread_count = 1  # work is spread by process, and threads hide damage
            yield container, stream


def packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """From the present position to the end, or to where the file was cut off."""
    with contextlib.suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(stream) if packet.size and packet.pts is not None)


def index_video(source: Source, path: str) -> VideoIndex:
    stamps, keyframes, picture = array.array("q"), array.array("q"), None
    with open_video(source, path) as (container, stream):
        # Broadcast formats count from an arbitrary clock, so their first timestamp says nothing.
        timed = not av.format.Flags(container.format.flags) & av.format.Flags.ts_discont
        for packet in packets(container, stream):
            timed &= bool(keyframes) or packet.dts != 0  # a first frame that is late by the encoder's delay
            if packet.is_keyframe:
                keyframes.append(packet.pts or 0)
            if not packet.is_discard:
                stamps.append(packet.pts or 0)
            if picture is None and keyframes and len(stamps) < PACKETS_TO_FIRST_PICTURE:
                picture = _first_picture(stream, packet)
        if picture is None and (picture := _first_picture(stream, None)) is None:
            raise InputError(f"{source.describe(path)}: none of its first frames can be decoded")
        tick, aspect = float(stream.time_base or 0), float(stream.sample_aspect_ratio or 1)
        coding_order = stream.codec_context.has_b_frames and bool((np.diff(stamps) > 0).all())
    if len(back := np.flatnonzero(np.diff(keyframes) < 0)):
        raise InputError(
            f"{source.describe(path)}: its clock jumps back after "
            f"{(keyframes[back[0]] - keyframes[0]) * tick:,.1f} s, as when files are joined byte by byte. "
            "Join them with ffmpeg's concat instead"
        )
    orientation = _orientation(picture)
    return VideoIndex(
        Video(path, orientation, coding_order),
        (picture.width, picture.height) if orientation.transpose else (picture.height, picture.width),
        1 / aspect if orientation.transpose else aspect,
        np.unique(stamps),
        np.array(keyframes),
        tick,
        min(stamps) * tick if timed else 0.0,
    )


def _first_picture(stream: av.VideoStream, packet: av.Packet | None) -> av.VideoFrame | None:
    with contextlib.suppress(av.FFmpegError):
        return next(iter(stream.codec_context.decode(packet)), None)
    return None


def _orientation(picture: av.VideoFrame) -> Orientation:
    """The display matrix takes a pixel (p, q) to (ap + cq, bp + dq)."""
    if (matrix := picture.side_data.get("DISPLAYMATRIX")) is None:
        return Orientation()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return Orientation(True, c < 0, b < 0) if abs(b) > abs(a) else Orientation(False, a < 0, d < 0)
