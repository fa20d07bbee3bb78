"""Cutting away what lies behind a camera that stands inside its scene."""

import numpy as np

NEAR = 1e-3
"""Whatever is closer to the camera than this is not drawn."""


def clip(vertices: np.ndarray, faces: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, ...]:
    """The vertices and faces in front of a [3, 4] camera matrix, and the face that each came from."""
    clearance = vertices @ matrix[2, :3] + matrix[2, 3] - NEAR
    ahead = (clearance > 0)[faces]
    whole = np.flatnonzero(ahead.all(axis=1))
    cut = np.flatnonzero(ahead.any(axis=1) & ~ahead.all(axis=1))

    # Name each cut face's corners so that `lone` is alone on its side of the near plane.
    lone_ahead = ahead[cut].sum(axis=1) == 1
    first = np.argmax(ahead[cut] == lone_ahead[:, None], axis=1)
    lone, second, third = (faces[cut, (first + step) % 3] for step in range(3))
    crossings = [
        vertices[lone]
        + (vertices[other] - vertices[lone])
        * (clearance[lone] / (clearance[lone] - clearance[other]))[:, None]
        for other in (second, third)
    ]
    to_second = len(vertices) + np.arange(len(cut))
    to_third = to_second + len(cut)
    pieces = [
        faces[whole],
        np.column_stack([np.where(lone_ahead, lone, second), to_second, to_third]),
        np.column_stack([second, third, to_third])[~lone_ahead],
    ]
    origins = np.concatenate([whole, cut, cut[~lone_ahead]])
    return np.concatenate([vertices, *crossings]), np.concatenate(pieces).astype(np.int32), origins
