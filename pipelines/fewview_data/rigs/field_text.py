"""The `frame x y` text files in which the field exchanges truth and detections, in units of 2.5 cm."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from fewview_base.errors import InputError

MAX_PER_FRAME = 5_000  # matching is cubic in this
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # but not a spreadsheet's #N/A or #DIV/0!


def read_positions(content: bytes, name: str) -> dict[int, np.ndarray]:
    """Each frame's positions, [n, 2]. Spaces, tabs, commas or semicolons part the values."""
    frames = defaultdict(list)
    for number, line in enumerate(content.decode("utf-8-sig", errors="replace").splitlines(), 1):
        values = re.findall(r'[^\s,;"]+', COMMENT.sub("", line).lower())
        if not values or values == ["frame", "x", "y"]:
            continue
        try:
            frame, x, y = map(float, values)
        except ValueError:
            frame = x = y = math.nan
        if not (frame.is_integer() and math.isfinite(x + y)):
            raise InputError(
                f"{name}, line {number}: expected a whole frame number, x and y, as UTF-8 text with decimal "
                f"points; found {line[:60]!r}"
            )
        frames[int(frame)].append((x, y))
        if len(frames[int(frame)]) > MAX_PER_FRAME:
            raise InputError(f"{name}: frame {int(frame)} passes the limit of {MAX_PER_FRAME:,} positions")
    return {frame: np.array(positions) for frame, positions in frames.items()}


def format_positions(frames: Mapping[int, np.ndarray]) -> str:
    return "".join(f"{frame} {x:.2f} {y:.2f}\n" for frame in sorted(frames) for x, y in frames[frame])
