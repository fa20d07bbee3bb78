from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest


def numbered_picture(number):
    """48 × 64. Its upper half spells the number in ten bars; its lower half is a texture that moves."""
    picture = np.roll(np.random.default_rng(0).integers(60, 200, (48, 64), np.uint8), number, axis=1)
    picture[:24] = np.pad(np.repeat(number >> np.arange(10) & 1, 6), 2) * 255
    return np.dstack([picture] * 3)


@pytest.fixture(scope="session")
def number_in():
    return lambda image: None if image is None else int((image[8, 5:62:6, 1] > 127) @ 2 ** np.arange(10))


@pytest.fixture(scope="session")
def write_video():
    """Frame `n` of `numbers` shows n, and has the timestamp n / rate."""

    def write(path, numbers, rate=25, codec="libx264", draw=numbered_picture, turn=None, **options):
        settings = {
            "g": "8",
            "bf": "2",
            "x264-params": "b-adapt=0:scenecut=0",
            "x265-params": "log-level=none",
        }
        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w") as container:
            stream = container.add_stream(codec, Fraction(rate), options=settings | options)
            stream.height, stream.width = draw(0).shape[:2]
            stream.codec_context.thread_count = 1
            if turn:
                stream.set_display_rotation(*turn)
            for number in numbers:
                frame = av.VideoFrame.from_ndarray(draw(number), format="rgb24")
                frame.pts, frame.time_base = number, 1 / Fraction(rate)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write


@pytest.fixture(scope="session")
def shared_input():
    def find(name):
        folder = Path(__file__).resolve().parents[4] / "shared" / "inputs" / name
        if not folder.exists():
            pytest.skip(f"the sample data {folder} is absent")
        return folder

    return find
