"""The `frame x y` text files in which the field exchanges truth and detections, in units of 2.5 cm."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from fewview_base.errors import InputError
from fewview_data.rigs.ground import FIELD_UNIT_METRES
from fewview_data.rigs.scores import MATCH_METRES

FIELD_RADIUS = MATCH_METRES / FIELD_UNIT_METRES
CLOSEST_PEOPLE = 0.2 / FIELD_UNIT_METRES
SMALLEST_SCENE = 1 / FIELD_UNIT_METRES
TELLING_ROWS = 10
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


def common_frames(
    truth: Mapping[int, np.ndarray], found: Mapping[int, np.ndarray], name: str
) -> tuple[int, int]:
    """A frame without detections has no row, so it looks the same as one that the detector never saw."""
    whole = min({*truth, *found}), max({*truth, *found})
    if not found:
        raise InputError(
            f"{name}: no detections. To count everybody as missed, give --frames {whole[0]} {whole[1]}"
        )
    first, last = min(found), max(found)
    if (first, last) != whole:
        raise InputError(
            f"{name} has detections in frames {first} to {last}, and "
            f"{sum(not first <= n <= last for n in truth):,} frames of the truth lie outside them. If the "
            f"detector ran only on its frames, give --frames {first} {last}. If it ran on all and found "
            f"nobody in the others, give --frames {whole[0]} {whole[1]}"
        )
    return whole


def check_field_units(
    truth: Mapping[int, np.ndarray], found: Mapping[int, np.ndarray], truth_name: str, found_name: str
) -> None:
    """In files that are in metres, the default radius would be 20 m, and match anything."""
    people = np.concatenate([*truth.values()])
    gaps = [KDTree(frame).query(frame, 2)[0][:, 1] for frame in truth.values() if len(frame) > 1]
    if _is_tiny(people):
        cause = "everybody would stand within one square metre"
    elif gaps and np.quantile(np.concatenate(gaps), 0.25) < CLOSEST_PEOPLE:
        cause = "people would stand less than 20 cm apart"
    else:
        detections = np.concatenate([people[:0], *found.values()])
        if (
            len(detections) >= TELLING_ROWS
            and np.abs(detections).max() < SMALLEST_SCENE < np.abs(people).mean()
        ):
            raise InputError(
                f"{found_name} seems to be in metres, and {truth_name} in units of 2.5 cm. Bring both to one "
                f"unit, or give --radius {FIELD_RADIUS:g} if they share it"
            )
        return
    raise InputError(
        f"{truth_name} seems to be in metres: in the field's units of 2.5 cm, {cause}. Give --radius "
        f"{MATCH_METRES} for metres, or --radius {FIELD_RADIUS:g} for units of 2.5 cm"
    )


def _is_tiny(positions: np.ndarray) -> bool:
    """A few rows may well lie close together, but seldom all in the ground's very corner."""
    many = len(np.unique(positions, axis=0)) >= TELLING_ROWS
    return bool((np.ptp(positions, axis=0) if many else np.abs(positions)).max() < SMALLEST_SCENE)
