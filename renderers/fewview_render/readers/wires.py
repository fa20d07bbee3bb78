"""Lines and points have no area, so they are drawn as solids about a pixel wide.

Each function gives the vertex that each new one comes from, the new vertices, and their triangles.
"""

import numpy as np

RADIUS = 0.003
"""Of a line, as a share of the object's diagonal. A point's is twice that."""

_PRISM = np.array([[0, 1, 3], [1, 4, 3], [1, 2, 4], [2, 5, 4], [2, 0, 5], [0, 3, 5], [2, 1, 0], [3, 4, 5]])
_OCTAHEDRON = np.array([[x, y, z] for x in (0, 3) for y in (1, 4) for z in (2, 5)])


def solid_lines(vertices: np.ndarray, lines: np.ndarray, diagonal: float) -> tuple[np.ndarray, ...]:
    along = _unit(vertices[lines[:, 1]] - vertices[lines[:, 0]])
    across = _unit(np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)]))
    turns = np.arange(6)[:, None] * 2 * np.pi / 3
    offsets = np.cos(turns) * across[:, None] + np.sin(turns) * np.cross(along, across)[:, None]
    return _solids(vertices, lines.repeat(3, axis=1), RADIUS * diagonal * offsets, _PRISM)


def solid_points(vertices: np.ndarray, points: np.ndarray, diagonal: float) -> tuple[np.ndarray, ...]:
    offsets = np.concatenate([np.eye(3), -np.eye(3)])
    return _solids(vertices, points.repeat(6, axis=1), 2 * RADIUS * diagonal * offsets, _OCTAHEDRON)


def _solids(
    vertices: np.ndarray, rows: np.ndarray, offsets: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, ...]:
    starts = 6 * np.arange(len(rows))[:, None, None]
    return rows.ravel(), (vertices[rows] + offsets).reshape(-1, 3), (faces + starts).reshape(-1, 3)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
