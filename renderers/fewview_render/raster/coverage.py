"""Which triangle or splat is nearest at each sample of an image.

A sample is one int64: the bits of 1 / depth as a float32, above a 32-bit mark that says what lies there.
Positive floats sort as their bits do, so an integer maximum is the whole depth test.
The kernels avoid fast-math and BLAS, whose rounding depends on the processor.
"""

import numpy as np
from numba import njit

from fewview_render.geometry import OPAQUE
from fewview_render.raster.surface import Surface, covers


@njit(cache=True, error_model="numpy")
def project(points: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, float]:
    """Points [N, 3] through a [3, 4] camera matrix to (column, row, 1 / depth), and the least depth."""
    screen, nearest = np.empty_like(points), np.inf
    for i in range(len(points)):
        a, b, c = points[i, 0], points[i, 1], points[i, 2]
        x = matrix[0, 0] * a + matrix[0, 1] * b + matrix[0, 2] * c + matrix[0, 3]
        y = matrix[1, 0] * a + matrix[1, 1] * b + matrix[1, 2] * c + matrix[1, 3]
        z = matrix[2, 0] * a + matrix[2, 1] * b + matrix[2, 2] * c + matrix[2, 3]
        inverse = 1 / z
        screen[i, 0], screen[i, 1], screen[i, 2], nearest = x * inverse, y * inverse, inverse, min(nearest, z)
    return screen, nearest


@njit(cache=True, error_model="numpy")
def cover_triangles(
    screen: np.ndarray,
    faces: np.ndarray,
    marks: np.ndarray,
    samples: np.ndarray,
    setback: float,
    holes: tuple[Surface, np.ndarray, int] | None,
) -> None:
    """Draw projected triangles into `samples` [H, W], each with its mark.

    Those that face away are drawn further off by the share `setback`. For a mesh with see-through faces,
    `holes` has the arguments of `covers`, and the marks are face numbers.
    """
    height, width = samples.shape
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        ay, by, cy = screen[a, 1], screen[b, 1], screen[c, 1]
        top, bottom = np.ceil(max(min(ay, by, cy), 0.0)), np.ceil(min(max(ay, by, cy), height))
        if top >= bottom:
            continue
        nearer = 1.0
        if setback and _faces_away(screen, a, b, c):
            nearer -= setback
        if ay > by:
            a, b, ay, by = b, a, by, ay
        if by > cy:
            b, c, by, cy = c, b, cy, by
        if ay > by:
            a, b, ay, by = b, a, by, ay
        ax, bx, cx = screen[a, 0], screen[b, 0], screen[c, 0]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0 or np.ceil(min(ax, bx, cx)) >= max(ax, bx, cx):
            continue
        az = screen[a, 2] * nearer
        to_b, to_c = screen[b, 2] * nearer - az, screen[c, 2] * nearer - az
        per_column = (to_b * (cy - ay) - to_c * (by - ay)) / area
        per_row = (to_c * (bx - ax) - to_b * (cx - ax)) / area
        # Every edge is walked from its upper end, so neighbours agree on it exactly and leave no crack.
        long, upper, lower = (cx - ax) / (cy - ay), (bx - ax) / (by - ay), (cx - bx) / (cy - by)
        mark = np.int64(marks[face])
        for row in range(np.uint32(top), np.uint32(bottom)):
            one = ax + (row - ay) * long
            other = ax + (row - ay) * upper if row < by else bx + (row - by) * lower
            left, right = np.ceil(max(min(one, other), 0.0)), np.ceil(min(max(one, other), width))
            start = az + (row - ay) * per_row + (left - ax) * per_column
            if holes is not None and holes[0].cutoffs[mark] != OPAQUE:
                for column in range(int(left), int(right)):
                    if covers(holes[0], holes[1], mark, np.int64(row), column, holes[2]):
                        nearness = start + (column - left) * per_column
                        _cover_span(samples, row, column, column + 1.0, nearness, 0.0, mark)
            else:
                _cover_span(samples, row, left, right, start, per_column, mark)


@njit(cache=True, inline="always")
def _faces_away(screen: np.ndarray, a: int, b: int, c: int) -> bool:
    """Rows count downwards, so it is the clockwise triangle that has a positive area."""
    ax, ay = screen[a, 0], screen[a, 1]
    return (screen[b, 0] - ax) * (screen[c, 1] - ay) > (screen[c, 0] - ax) * (screen[b, 1] - ay)


@njit(cache=True, error_model="numpy")
def cover_discs(
    screen: np.ndarray,
    normals: np.ndarray,
    radii: np.ndarray,
    rotation: np.ndarray,
    focal: float,
    marks: np.ndarray,
    samples: np.ndarray,
) -> None:
    """Draw a tilted disc around each projected point. A disc is small, so its own perspective is left out."""
    height, width = samples.shape
    for i in range(len(screen)):
        x, y, z = screen[i, 0], screen[i, 1], screen[i, 2]
        a, b, c = normals[0, i], normals[1, i], normals[2, i]
        facing = rotation[2, 0] * a + rotation[2, 1] * b + rotation[2, 2] * c
        facing = np.copysign(max(abs(facing), 0.3), facing)  # edge on, a sheet of discs would vanish
        tilt_x = (rotation[0, 0] * a + rotation[0, 1] * b + rotation[0, 2] * c) / facing
        tilt_y = (rotation[1, 0] * a + rotation[1, 1] * b + rotation[1, 2] * c) / facing
        radius, mark = max(radii[i] * focal * z, 0.75), np.int64(marks[i])
        # Row by row, the ellipse dx² + dy² + (tilt_x dx + tilt_y dy)² <= radius².
        across = 1 / (1 + tilt_x * tilt_x)
        down = 1 + tilt_y * tilt_y * across
        half_height, gain = radius / np.sqrt(down), z / focal
        top, bottom = max(np.ceil(y - half_height), 0.0), min(np.ceil(y + half_height), height)
        for row in range(int(top), int(bottom)):
            dy = row - y
            middle = x - tilt_x * tilt_y * across * dy
            half_width = np.sqrt(max(radius * radius - down * dy * dy, 0.0) * across)
            left, right = max(np.ceil(middle - half_width), 0.0), min(np.ceil(middle + half_width), width)
            start = z + gain * (tilt_x * (left - x) + tilt_y * dy)
            _cover_span(samples, row, left, right, start, gain * tilt_x, mark)


@njit(cache=True, inline="always")
def _cover_span(
    samples: np.ndarray, row: int, left: float, right: float, start: float, step: float, mark: int
) -> None:
    first = np.uint32(left)  # an unsigned index spares numba's test for negative ones
    for offset in range(np.uint32(max(right - left, 0.0))):
        nearness = np.float32(np.float32(start) + np.float32(offset) * np.float32(step))
        key = np.int64(nearness.view(np.int32)) << 32 | mark
        samples[np.uint32(row), first + offset] = max(samples[np.uint32(row), first + offset], key)
