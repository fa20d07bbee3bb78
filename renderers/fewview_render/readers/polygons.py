"""Cutting polygons, convex or not, into triangles."""

import numpy as np
from numba import njit

from fewview_base.errors import InputError
from fewview_render.geometry import check_count

MAX_CORNERS = 4096


def triangulate(
    vertices: np.ndarray, indices: np.ndarray, starts: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Triangles [F, 3], and the polygon [F] of each. Polygon i has `corners[i]` indices from `starts[i]`."""
    if corners.max() > MAX_CORNERS:
        raise InputError(f"a face has {corners.max():,} corners; the limit is {MAX_CORNERS:,}")
    counts = np.maximum(corners - 2, 0)
    check_count(int(counts.sum()), "triangles")
    faces = np.empty((counts.sum(), 3), np.int32)
    fault = _clip_ears(vertices, indices, starts, corners, faces)
    if fault >= 0:
        raise InputError(
            f"a face uses vertex {indices[fault]:.12g}, but there are {len(vertices):,} vertices"
        )
    return faces, np.repeat(np.arange(len(counts)), counts)


def corner_triangles(
    vertices: np.ndarray, indices: np.ndarray, corners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `triangulate`, for polygons that lie end to end, but the triangles hold places in `indices`."""
    if (corners == 3).all():
        check_count(len(corners), "triangles")
        return np.arange(len(indices)).reshape(-1, 3), np.arange(len(corners))
    places = np.arange(len(indices), dtype=np.float64)
    return triangulate(vertices[indices], places, np.cumsum(corners) - corners, corners)


def strip_triangles(strips: np.ndarray) -> np.ndarray:
    """Triangles [F, 3] of places in `strips`, which numbers each corner's strip, or is -1 between them."""
    places = np.arange(len(strips))
    starts = np.maximum.accumulate(np.where(np.diff(strips, prepend=-1), places, 0))
    first = np.flatnonzero((strips[:-2] >= 0) & (starts[:-2] == starts[2:]))
    odd = (first - starts[first]) % 2  # every other triangle would face the other way
    return np.column_stack([first, first + 1 + odd, first + 2 - odd])


@njit(cache=True)
def _clip_ears(
    vertices: np.ndarray, indices: np.ndarray, starts: np.ndarray, corners: np.ndarray, faces: np.ndarray
) -> int:
    """Fills `faces`; returns the place of the first index that names no vertex, or -1."""
    ring, flat, written = np.empty(MAX_CORNERS, np.int32), np.empty((MAX_CORNERS, 2)), 0
    for polygon in range(len(starts)):
        left = corners[polygon]
        for corner in range(left):
            index = indices[starts[polygon] + corner]
            if not 0 <= index < len(vertices) or index != int(index):
                return starts[polygon] + corner
            ring[corner] = int(index)
        if left > 3:
            _flatten(vertices, ring, left, flat)
        # Only a polygon that crosses itself goes a whole round without an ear; it is then cut anywhere.
        ear, tries = 1, left
        while left >= 3:
            before, after = ear - 1 if ear else left - 1, ear + 1 if ear + 1 < left else 0
            if left > 3 and tries and not _is_ear(flat, left, before, ear, after):
                ear, tries = after, tries - 1
                continue
            faces[written, 0], faces[written, 1], faces[written, 2] = ring[before], ring[ear], ring[after]
            written, left, tries = written + 1, left - 1, left if tries else 0
            for corner in range(ear, left):
                ring[corner] = ring[corner + 1]
                flat[corner, 0], flat[corner, 1] = flat[corner + 1, 0], flat[corner + 1, 1]
            ear = ear if ear < left else 0
    return -1


@njit(cache=True)
def _flatten(vertices: np.ndarray, ring: np.ndarray, count: int, flat: np.ndarray) -> None:
    """Project the polygon on the coordinate plane where it is largest, running anticlockwise."""
    largest, across = 0.0, 0
    for axis in range(3):
        area, other = 0.0, (axis + 1) % 3
        for corner in range(count):
            a, b = ring[corner], ring[(corner + 1) % count]
            area += (vertices[a, axis] - vertices[b, axis]) * (vertices[a, other] + vertices[b, other])
        if abs(area) > abs(largest):
            largest, across = area, axis
    for corner in range(count):
        flat[corner, 0] = vertices[ring[corner], across] * (1 if largest > 0 else -1)
        flat[corner, 1] = vertices[ring[corner], (across + 1) % 3]


@njit(cache=True)
def _is_ear(flat: np.ndarray, count: int, a: int, b: int, c: int) -> bool:
    if _turn(flat, a, b, c) < 0:
        return False
    for p in range(count):
        if (
            p not in (a, b, c)
            and _turn(flat, a, b, p) > 0
            and _turn(flat, b, c, p) > 0 <= _turn(flat, c, a, p)
        ):
            return False
    return True


@njit(cache=True)
def _turn(flat: np.ndarray, a: int, b: int, c: int) -> float:
    ax, ay = flat[a, 0], flat[a, 1]
    return (flat[b, 0] - ax) * (flat[c, 1] - ay) - (flat[b, 1] - ay) * (flat[c, 0] - ax)
