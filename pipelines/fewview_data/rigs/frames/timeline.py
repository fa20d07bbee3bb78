"""Lining videos up by time, whatever their frame rates, starts and gaps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.frames.video_files import Video, VideoIndex, index_video

MAX_FRAMES = 10_000_000
NEIGHBOURS = 15  # intervals over which the frame rate is judged, since it may drift
NO_PICTURE = -1
TIE_SECONDS = 0.001  # Matroska rounds its timestamps to this


class VideoView(NamedTuple):
    """Where one picture stands in a video."""

    video: Video
    keyframe: int
    """The timestamp from which it must be decoded."""
    stamp: int


class VideoFrames:
    """The first video sets the frames. Each other camera gives its picture that is nearest in time."""

    def __init__(self, source: Source, paths: Sequence[str | None], offsets: Sequence[float | None]) -> None:
        self._indexes = {camera: index_video(source, path) for camera, path in enumerate(paths) if path}
        self.sizes = [self._indexes[camera].size if path else None for camera, path in enumerate(paths)]
        self.pixel_aspects = {camera: index.pixel_aspect for camera, index in self._indexes.items()}
        self.notes: list[str] = []
        first, leader = next(iter(self._indexes.items()))
        if first:
            self.notes.append(f"The first camera has no video, so frames are counted in {leader.video.path}")
        starts = {
            camera: index.start - leader.start if (given := offsets[camera]) is None else given
            for camera, index in self._indexes.items()
        }
        self._times = frame_clock(leader, source)[0] + starts[first] - (offsets[0] or 0)
        self._pictures = np.full((len(self._times), len(paths)), NO_PICTURE, np.int32)
        for camera, index in self._indexes.items():
            times, pictures = frame_clock(index, source)
            times += starts[camera] - (offsets[0] or 0)
            self._pictures[:, camera] = nearest_pictures(self._times, times, pictures)
            if (self._pictures[:, camera] == NO_PICTURE).all():
                raise InputError(
                    f"{source.describe(index.video.path)} runs from {times[0]:,.1f} to {times[-1]:,.1f} s, "
                    f"and has no moment in common with {leader.video.path}. Give its camera an offset in "
                    "rig.yaml: the seconds by which it started later"
                )
            if offsets[camera] is None and abs(starts[camera]) > TIE_SECONDS:
                self.notes.append(
                    f"By its timestamps, {index.video.path} starts at {starts[camera]:.3f} s of "
                    f"{leader.video.path}; an offset in rig.yaml overrides that"
                )
            if (beyond := times[-1] - self._times[-1]) >= 1:
                self.notes.append(
                    f"The last {beyond:,.0f} s of {index.video.path} are left out, since "
                    f"{leader.video.path} has ended"
                )
        self.numbers: list[int] = np.flatnonzero((self._pictures != NO_PICTURE).any(axis=1)).tolist()

    def every(self, step: int) -> list[int]:
        return [frame for frame in self.numbers if frame % step == 0]

    def time(self, frame: int) -> float | None:
        return round(float(self._times[frame]), 4)

    def views(self, frame: int) -> list[str | VideoView | None]:
        return [
            None if picture == NO_PICTURE else _view(self._indexes[camera], picture)
            for camera, picture in enumerate(self._pictures[frame].tolist())
        ]


def _view(index: VideoIndex, picture: int) -> VideoView:
    stamp = index.stamps[picture]
    keyframe = index.keyframes[index.keyframes.searchsorted(stamp, "right") - 1]
    return VideoView(index.video, int(keyframe), int(stamp))


def frame_clock(index: VideoIndex, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """The time of each frame, from 0, and its place in the index. Frames that were dropped count too."""
    times = (index.stamps - index.stamps[0]) * index.tick
    numbers = np.concatenate([[0], np.cumsum(_frames_apart(np.diff(times)))]).astype(np.int64)
    if numbers[-1] >= MAX_FRAMES:
        raise InputError(
            f"{source.describe(index.video.path)}: {times[-1] / 3600:,.0f} hours, which passes the limit of "
            f"{MAX_FRAMES:,} frames"
        )
    pictures = np.full(numbers[-1] + 1, NO_PICTURE)
    pictures[numbers] = np.where(index.stamps >= index.keyframes[0], np.arange(len(times)), NO_PICTURE)
    return np.interp(np.arange(len(pictures)), numbers, times), pictures


def _frames_apart(intervals: np.ndarray) -> np.ndarray:
    """1 for most intervals, and more for a gap. Where timestamps jitter, only a long pause is a gap."""
    if not len(intervals):
        return intervals
    usual = scipy.ndimage.median_filter(
        intervals, min(NEIGHBOURS, len(intervals) // 2 * 2 + 1), mode="mirror"
    )
    ratios = intervals / usual
    steady = np.mean(np.abs(ratios - np.maximum(ratios.round(), 1)) < 0.15) >= 0.9
    gaps = ratios > (1.75 if steady else 4)
    # The mean is finer than a rounded timestamp, which matters in a long gap.
    period = intervals[~gaps].mean()
    period = np.where(np.abs(usual / period - 1) < 0.1, period, usual)
    return np.where(gaps, (intervals / period).round(), 1)


def nearest_pictures(wanted: np.ndarray, times: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """The picture nearest to each wanted time, or the earlier of two; none before or after the video."""
    first, last = np.diff(times)[[0, -1]] if len(times) > 1 else (4 * TIE_SECONDS,) * 2
    nearest = np.searchsorted((times[:-1] + times[1:]) / 2 + TIE_SECONDS, wanted)
    running = (wanted > times[0] - first / 2) & (wanted < times[-1] + last - 2 * TIE_SECONDS)
    return np.where(running, pictures[nearest], NO_PICTURE)
