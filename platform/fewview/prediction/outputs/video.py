"""Encoding the drawn frames as H.264."""

import tempfile
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from pyarrow import fs

from fewview.prediction.outputs.drawing import draw_frames
from fewview.prediction.outputs.tracks import Recording
from fewview_base.progress import Progress
from fewview_data.files.location import Location
from fewview_data.rigs.frames.video_files import CONTAINERS
from fewview_data.rigs.rig import Rig

COMMENT = "Made by fewview predict"
SLOWEST, FASTEST = 1, 60  # frames a second
ENCODING = {"preset": "veryfast", "crf": "23"}


def write_video(file: Location, rig: Rig, recordings: Sequence[Recording], progress: Progress) -> None:
    """It plays at the speed of the recording, and a gap in the frames is cut out."""
    steps = np.concatenate([recording.steps for recording in recordings])
    rate = np.clip(1 / np.median(steps), SLOWEST, FASTEST) if len(steps) else SLOWEST
    pictures = (picture for recording in recordings for picture in draw_frames(rig, recording))
    total = sum(len(recording.frames) for recording in recordings)
    with tempfile.TemporaryDirectory() as folder, progress("Drawing", total) as advance:
        draft = str(Path(folder, file.name.lower()))
        with av.open(draft, "w") as container:
            container.metadata["comment"] = COMMENT
            stream = container.add_stream("libx264", Fraction(f"{rate:.2f}"), options=ENCODING)
            for number, picture in enumerate(pictures):
                if not number:  # H.264's usual colour format needs even sides
                    stream.height, stream.width = (side // 2 * 2 for side in picture.shape[:2])
                even = np.ascontiguousarray(picture[: stream.height, : stream.width])
                container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
                advance()
            container.mux(stream.encode())
        fs.copy_files(draft, file.path, fs.LocalFileSystem(), file.filesystem)


def is_own_video(file: Location) -> bool:
    options = {"format_whitelist": CONTAINERS}
    try:
        with (
            file.open() as content,
            av.open(content, "r", container_options=options, metadata_errors="ignore") as container,
        ):
            return COMMENT in container.metadata.values()
    except (av.FFmpegError, OSError):
        return False
