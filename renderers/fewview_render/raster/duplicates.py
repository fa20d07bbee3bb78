"""Dropping repeated faces. CAD exports give a face once for each side: a quarter of ModelNet's."""

from dataclasses import replace

import numpy as np
from numba import njit

from fewview_render.geometry import OPAQUE, Mesh

_ODD = np.uint64(0x9E3779B97F4A7C15)


def distinct_faces(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """For a mesh without colours, whose two sides look alike."""
    return faces.take(_first_faces(vertices, faces, False), axis=0)


def without_hidden_faces(mesh: Mesh) -> Mesh:
    """Of opaque faces that share a place and a side, the last in the file stays, in either back end."""
    kept = mesh.transparency.cutoffs != OPAQUE if mesh.transparency else np.zeros(len(mesh.faces), bool)
    opaque = np.flatnonzero(~kept)[::-1]
    kept[opaque[_first_faces(mesh.vertices, mesh.faces[opaque], True)]] = True
    return replace(
        mesh,
        faces=mesh.faces[kept],
        face_colours=None if mesh.face_colours is None else mesh.face_colours[kept],
        textures=mesh.textures and replace(mesh.textures, of_face=mesh.textures.of_face[kept]),
        transparency=mesh.transparency
        and replace(mesh.transparency, cutoffs=mesh.transparency.cutoffs[kept]),
    )


@njit(cache=True)
def _first_faces(vertices: np.ndarray, faces: np.ndarray, sided: bool) -> np.ndarray:
    """The number of the first of each set of faces whose corners have the same positions, told by a hash.

    If `sided`, they must also run the same way round.
    """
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
    seen, kept, count = np.zeros(size, np.uint64), np.empty(len(faces), np.int64), 0
    for face in range(len(faces)):
        a, b, c = corners[faces[face, 0]], corners[faces[face, 1]], corners[faces[face, 2]]
        key = a + b + c
        if sided and (a < b) + (b < c) + (c < a) == 2:
            key = ~key
        slot = np.int64(key) & (size - 1)
        while seen[slot] and seen[slot] != key:
            slot = (slot + 1) & (size - 1)
        if not seen[slot]:
            seen[slot], kept[count] = key, face
            count += 1
    return kept[:count]
