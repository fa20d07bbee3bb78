"""Decoding chosen pictures of one video, and as little else as its coding allows."""

import contextlib
import heapq
import itertools
from collections import deque
from collections.abc import Container, Iterator

import av

from fewview_data.files.source import Source
from fewview_data.rigs.frames.timeline import VideoView
from fewview_data.rigs.frames.video_files import Video, open_video, packets

SEEK_MARGINS_SECONDS = (0, 1, 30)  # some containers seek only roughly
KEPT_PIXELS = 64 * 1920 * 1080
Pictures = Iterator[tuple[int, av.VideoFrame]]
"""Each with its timestamp."""


class VideoDecoder:
    """Fastest when pictures are asked for in order.

    `expected` holds the timestamps that may be asked for a little out of order. The last of those that the
    decoder has passed are kept.
    """

    def __init__(self, source: Source, video: Video, expected: Container[int] = ()) -> None:
        self._source, self._video, self._expected = source, video, expected
        self._file = contextlib.ExitStack()
        self._open()
        self._pictures: Pictures | None = None
        self._ready: dict[int, av.VideoFrame] = {}
        # The timestamps of where decoding began, the last keyframe read, the last picture out, and the goal.
        self._start = self._keyframe = self._passed = self._wanted = 0

    def close(self) -> None:
        self._pictures, self._ready = None, {}
        self._file.close()

    def picture(self, view: VideoView) -> av.VideoFrame | None:
        """None where the picture is damaged, or is coded from one that is."""
        if view.stamp in self._ready:
            return self._ready[view.stamp]
        if self._pictures is None or view.keyframe > self._keyframe or view.stamp < self._wanted:
            self._start_at(view.keyframe)
        self._advance_to(view.stamp)
        if view.stamp not in self._ready and self._start < view.keyframe:  # stopped by earlier damage
            self._start_at(view.keyframe)
            self._advance_to(view.stamp)
        return self._ready.get(view.stamp)

    def _start_at(self, keyframe: int) -> None:
        self._pictures = self._intact(self._decoded(keyframe))
        self._start = self._keyframe = keyframe
        self._passed = keyframe - 1

    def _advance_to(self, stamp: int) -> None:
        self._wanted = stamp
        while self._pictures and self._passed < stamp and (found := next(self._pictures, None)):
            self._passed = found[0]
            if self._passed >= stamp or self._passed in self._expected:
                self._keep(*found)

    def _keep(self, stamp: int, picture: av.VideoFrame) -> None:
        self._ready[stamp] = picture
        room = max(KEPT_PIXELS // (picture.width * picture.height), 2) if self._expected else 1
        while len(self._ready) > room:
            del self._ready[next(iter(self._ready))]

    def _open(self) -> None:
        self._file.close()
        self._container, self._stream = self._file.enter_context(open_video(self._source, self._video.path))
        # H.264 marks the pictures that it patches up, and would be stopped by harmless faults in metadata.
        if self._stream.codec_context.name != "h264":
            self._stream.codec_context.options = {"err_detect": "explode"}

    def _packets_from(self, keyframe: int) -> Iterator[av.Packet]:
        for margin in (*SEEK_MARGINS_SECONDS, None):
            if margin is None:
                self._open()
            else:
                with contextlib.suppress(av.FFmpegError):
                    earlier = int(margin / (self._stream.time_base or 1))
                    self._container.seek(keyframe - earlier, stream=self._stream)
            following = packets(self._container, self._stream)
            for packet in following:
                if packet.is_keyframe and packet.pts == keyframe:
                    return itertools.chain([packet], following)
                if (packet.dts or 0) > keyframe:
                    break
        return iter(())

    def _decoded(self, keyframe: int) -> Iterator[tuple[int, av.VideoFrame, int]]:
        """Up to the first damage: a timestamp, its picture, and the latest one that it may be coded from."""
        following = self._packets_from(keyframe)
        codec = self._stream.codec_context
        codec.flush_buffers()
        sources: dict[int, int] = {}
        unshown: list[int] = []
        latest = keyframe
        for packet in itertools.chain(following, [None]):
            if packet is not None:
                stamp = packet.pts or 0
                if stamp < keyframe:  # coded from the pictures before the keyframe
                    continue
                self._keyframe = stamp if packet.is_keyframe else self._keyframe
                codec.skip_frame = "DEFAULT" if self._may_be_wanted(stamp) else "NONREF"
                sources[stamp] = latest = max(latest, stamp)
                heapq.heappush(unshown, stamp)
            pictures, damaged = _decode(codec, packet)
            for picture in pictures:
                shown = unshown[0] if self._video.coding_order and unshown else picture.pts
                if picture.is_corrupt or shown not in sources or (damaged and picture.pts == stamp):
                    return
                yield shown, picture, sources[shown]
                while unshown and unshown[0] <= shown:
                    sources.pop(heapq.heappop(unshown), None)
            if damaged:
                return

    def _may_be_wanted(self, stamp: int) -> bool:
        return stamp >= self._wanted or stamp in self._expected or self._video.coding_order

    @staticmethod
    def _intact(decoded: Iterator[tuple[int, av.VideoFrame, int]]) -> Pictures:
        """A picture may be coded from a later one, so it is held until that has proved whole too."""
        held: deque[tuple[int, av.VideoFrame, int]] = deque()
        for entry in decoded:
            held.append(entry)
            while held and held[0][2] <= entry[0]:
                yield held.popleft()[:2]


def _decode(codec: av.VideoCodecContext, packet: av.Packet | None) -> tuple[list[av.VideoFrame], bool]:
    """The pictures that come out, and whether the packet was damaged. If so, the decoder is emptied."""
    if packet is None or not packet.is_corrupt:
        with contextlib.suppress(av.FFmpegError):
            return codec.decode(packet), False
    with contextlib.suppress(av.FFmpegError):
        return codec.decode(None), True
    return [], True
