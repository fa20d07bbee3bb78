"""One input's predicted people, followed over time."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from fewview.prediction.episodes import PredictionRow
from fewview.prediction.samples import SampleSource
from fewview_data.tracking import seconds_of, track


@dataclass(frozen=True)
class TrackedFrame:
    sample: int
    """Its number in the source."""
    frame: int
    time: float | None
    cameras: list[int]
    people: np.ndarray
    """[n, 3]: x, y and score."""
    tracks: np.ndarray

    @property
    def moment(self) -> str:
        clock = "" if self.time is None else f" ({timedelta(seconds=int(self.time))})"
        return f"frame {self.frame}{clock}"


@dataclass(frozen=True)
class Recording:
    name: str
    source: SampleSource
    frames: list[TrackedFrame]
    seconds: np.ndarray
    """Of each frame, as the tracker takes them."""

    @property
    def counts(self) -> np.ndarray:
        return np.array([len(frame.people) for frame in self.frames])

    @property
    def steps(self) -> np.ndarray:
        """The seconds between the frames as they were recorded, where that is known."""
        times = [frame.time for frame in self.frames]
        return np.diff(self.seconds if None in times else np.array(times))

    def summary(self, named: bool) -> str:
        counts, tracks = self.counts, max(frame.tracks.max(initial=0) for frame in self.frames)
        return f"{self.name}: " * named + (
            f"{counts.mean():.1f} people a frame, at most {counts.max()} in "
            f"{self.frames[counts.argmax()].moment}; {tracks:,} tracks"
        )


def tracked(name: str, source: SampleSource, rows: Mapping[int, PredictionRow]) -> Recording:
    """The rows are in the order of their frames."""
    frames, times = [row["frame"] for row in rows.values()], [row.get("time") for row in rows.values()]
    people = [
        np.array([(each["x"], each["y"], each["score"]) for each in row["people"]]).reshape(-1, 3)
        for row in rows.values()
    ]
    positions = [each[:, :2] for each in people]
    seconds = seconds_of(frames, times, positions)
    cameras = [row["cameras"] for row in rows.values()]
    fields = zip(rows, frames, times, cameras, people, track(seconds, positions), strict=True)
    return Recording(name, source, [TrackedFrame(*each) for each in fields], seconds)
