"""Dropping repeated faces. CAD exports give a face once for each side: a quarter of ModelNet's."""

import numpy as np
from numba import njit

_ODD = np.uint64(0x9E3779B97F4A7C15)


@njit(cache=True)
def distinct_faces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The first of each set of faces whose corners have the same positions, told by a 64-bit hash."""
    bits, corners = vertices.view(np.uint64), np.empty(len(vertices), np.uint64)
    for vertex in range(len(vertices)):
        mixed = _ODD
        for axis in (0, 1, 2, 0):
            mixed = (mixed ^ bits[vertex, axis]) * _ODD
            mixed ^= mixed >> np.uint64(32)
        corners[vertex] = mixed
    size = 4
    while size < 2 * len(faces):
        size *= 2
    seen, kept, count = np.zeros(size, np.uint64), np.empty_like(faces), 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        key = corners[a] + corners[b] + corners[c]
        slot = np.int64(key) & (size - 1)
        while seen[slot] and seen[slot] != key:
            slot = (slot + 1) & (size - 1)
        if not seen[slot]:
            seen[slot], kept[count, 0], kept[count, 1], kept[count, 2] = key, a, b, c
            count += 1
    return kept[:count]
