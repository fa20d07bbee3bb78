"""Telling normals and colours from the other columns of a table: by their names, or else by their values."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import PointCloud, check_count, to_colours, white_of

MAX_COLUMNS = 32
"""A wider table without a heading has most likely a row per axis."""


def _spellings(parts: Sequence[str], patterns: str) -> list[tuple[str, ...]]:
    return [tuple(pattern.replace("*", part) for part in parts) for pattern in patterns.split()]


# Names are compared in lower case, and without any sign between their words.
_COLOUR_PATTERNS = "* diffuse* color* colour* vertex* scalar* *f"
POSITION_NAMES = (
    *_spellings("xyz", "* p* pos* position* point* coord* vertex* *m *cm *mm *pos *coord *coordinate"),
    *_spellings("012", "points* position*"),
    *(("easting", "northing", up) for up in ("elevation", "height", "altitude", "z")),
)
COLOUR_NAMES = (
    *_spellings(("red", "green", "blue"), _COLOUR_PATTERNS),
    *_spellings("rgb", _COLOUR_PATTERNS),
    *_spellings("012", "rgb* color* colors*"),
    ("ambientred", "ambientgreen", "ambientblue"),
)
NORMAL_NAMES = (*_spellings("xyz", "n* normal* *normal"), *_spellings("012", "normal* normals*"))

Column = TypeVar("Column")


def named(columns: Mapping[str, Column], spellings: Sequence[Sequence[str]]) -> list[Column]:
    """The columns of the first spelling whose names are all there, or none."""
    return next(([columns[n] for n in names] for names in spellings if columns.keys() >= set(names)), [])


def cloud_from_table(table: np.ndarray) -> PointCloud:
    """Columns: x y z, then normals, colours and values that are not drawn, such as an intensity."""
    check_count(len(table), "points")
    width = table.shape[1]
    if not 3 <= width <= MAX_COLUMNS:
        raise InputError(f"{width} numbers a point; expected x y z, and perhaps normals and colours")
    cloud = PointCloud(table[:, :3])
    runs = [table[:, 3:].astype(np.float64)]
    for start in range(width - 5):
        if _are_normals(triple := runs[0][:, start : start + 3]):
            cloud.normals, runs = triple, [runs[0][:, :start], runs[0][:, start + 3 :]]
            break
    runs = [run for run in runs if run.shape[1]]
    if width in (6, 9) and [run.shape[1] for run in runs] == [3] and white_of(runs[0]) != 65535:
        cloud.colours = to_colours(runs[0])
    else:
        cloud.colours = next((colours for run in runs if (colours := _colours_among(run)) is not None), None)
    return cloud


def _are_normals(triple: np.ndarray) -> bool:
    unit = np.abs(np.hypot.reduce(triple, axis=1) - 1) < 0.01
    # Pure red, green and blue have unit length too, but some normal of a surface points backwards.
    return bool(unit.mean() > 0.9 and (triple < 0).any())


def _colours_among(columns: np.ndarray) -> np.ndarray | None:
    """The three neighbouring columns that look most like a colour's channels, if any could be."""
    starts = [
        start for start in range(columns.shape[1] - 2) if _may_be_colours(columns[:, start : start + 3])
    ]
    if not starts:
        return None
    some = columns[:: len(columns) // 10_000 + 1]
    # Scanners write an intensity before the colour. S3DIS follows it with three more values up to 1.
    usual = 0 if some.shape[1] == 6 and some.max() <= 1 else 1
    start = max(starts, key=lambda start: (*_signs_of_colour(some[:, start : start + 4]), start == usual))
    return to_colours(columns[:, start : start + 3])


def _may_be_colours(triple: np.ndarray) -> bool:
    """Small whole numbers are counts and classes, as a scanner's return numbers are."""
    white = white_of(triple)
    if white == 65535:  # an intensity of 16 bits may stand beside two such numbers, or two channels of 8
        return all(greatest == 0 or greatest > 255 for greatest in triple.max(axis=0))
    return triple.max() > 0 if white == 1 else bool(white and triple.max() > 31 and not (triple % 1).any())


def _signs_of_colour(columns: np.ndarray) -> tuple[bool, bool, bool]:
    """Whether the first three vary about as much, have an opaque alpha after them, and rise together."""
    triple, after = columns[:, :3], columns[:, 3:]
    variety = [len(np.unique(channel)) for channel in triple.T]
    return (
        max(variety) < 4 * min(variety),
        bool(after.size and (after == white_of(triple)).all()),
        bool(min(variety) > 1 and np.corrcoef(triple.T).min() > 0.8),
    )
