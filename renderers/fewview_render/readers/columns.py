"""Telling normals and colours from the other columns of a table: by their names, or else by their values."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import PointCloud, check_count, to_colours

MAX_COLUMNS = 32
"""A wider table without a heading has most likely a row per axis."""

# Names are compared in lower case, and without any sign between their words.
COLOUR_NAMES = (
    ("red", "green", "blue"),
    ("r", "g", "b"),
    ("diffusered", "diffusegreen", "diffuseblue"),
    ("rf", "gf", "bf"),
    ("colorr", "colorg", "colorb"),
    ("rgb0", "rgb1", "rgb2"),
)
NORMAL_NAMES = (("nx", "ny", "nz"), ("normalx", "normaly", "normalz"), ("normals0", "normals1", "normals2"))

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
    if width in (6, 9):
        for start in range(3, width, 3):
            triple = table[:, start : start + 3].astype(np.float64)
            if _are_normals(triple):
                cloud.normals = triple
            else:
                cloud.colours = to_colours(triple)
        return cloud
    runs = [table[:, 3:].astype(np.float64)]
    for start in range(width - 5):
        if _are_normals(triple := runs[0][:, start : start + 3]):
            cloud.normals, runs = triple, [runs[0][:, :start], runs[0][:, start + 3 :]]
            break
    cloud.colours = next((colours for run in runs if (colours := _colours_among(run)) is not None), None)
    return cloud


def _are_normals(triple: np.ndarray) -> bool:
    unit = np.abs(np.hypot.reduce(triple, axis=1) - 1) < 0.01
    # Pure red, green and blue have unit length too, but some normal of a surface points backwards.
    return bool(unit.mean() > 0.9 and (triple < 0).any())


def _colours_among(columns: np.ndarray) -> np.ndarray | None:
    """Scanners write an intensity and then the colour. Data sets write the colour and then labels."""
    while columns.shape[1] > 3 and _is_label_or_alpha(columns[:, -1], columns[:, :-1]):
        columns = columns[:, :-1]
    for start in sorted(range(columns.shape[1] - 2), key=lambda start: start != 1):
        triple = columns[:, start : start + 3]
        # Small whole numbers are counts and classes, as a scanner's return numbers are.
        in_bytes = 31 < triple.max() <= 255 and (triple == np.rint(triple)).all()
        if triple.min() >= 0 and (in_bytes or 0 < triple.max() <= 1):
            return to_colours(triple)
    return None


def _is_label_or_alpha(column: np.ndarray, others: np.ndarray) -> bool:
    """A colour's channel takes about as many values as its neighbours do."""
    step = len(column) // 10_000 + 1
    variety = sorted(len(np.unique(other[::step])) for other in others.T)[-3]
    return bool((column == 255).all() or 4 * len(np.unique(column[::step])) <= variety)
