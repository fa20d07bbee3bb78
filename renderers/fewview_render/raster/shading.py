"""From what covers each sample to a pixel. A colour travels as one integer, 0xBBGGRR."""

import numpy as np
from numba import njit

AMBIENT, DIFFUSE = 0.3, 0.6
MARK = 0xFFFFFFFF


@njit(cache=True, inline="always")
def pack(red: float, green: float, blue: float) -> np.int32:
    return np.int32(red + 0.5) | np.int32(green + 0.5) << 8 | np.int32(blue + 0.5) << 16


@njit(cache=True, error_model="numpy")
def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Unit normals, float32 [3, F]; zero for a face with no area."""
    normals = np.zeros((3, len(faces)), np.float32)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ux, uy, uz = (
            vertices[b, 0] - vertices[a, 0],
            vertices[b, 1] - vertices[a, 1],
            vertices[b, 2] - vertices[a, 2],
        )
        vx, vy, vz = (
            vertices[c, 0] - vertices[a, 0],
            vertices[c, 1] - vertices[a, 1],
            vertices[c, 2] - vertices[a, 2],
        )
        x, y, z = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        length = np.sqrt(x * x + y * y + z * z)
        if length > 0:
            normals[0, face], normals[1, face], normals[2, face] = x / length, y / length, z / length
    return normals


@njit(cache=True)
def light(normals: np.ndarray, colours: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """Packed colours [N] from `normals` and `colours` [3, N], lit on both sides by a headlight."""
    lit = np.empty(normals.shape[1], np.int32)
    x, y, z = forward[0], forward[1], forward[2]
    for i in range(len(lit)):
        shade = AMBIENT + DIFFUSE * abs(normals[0, i] * x + normals[1, i] * y + normals[2, i] * z)
        lit[i] = pack(colours[0, i] * shade, colours[1, i] * shade, colours[2, i] * shade)
    return lit


@njit(cache=True)
def resolve(samples: np.ndarray, shift: int) -> np.ndarray:
    """One channel, uint8 [H, W], as the mean over each pixel's 2 x 2 samples."""
    image = np.empty((samples.shape[0] // 2, samples.shape[1] // 2), np.uint8)
    mask = 255 << shift
    for row in range(image.shape[0]):
        upper, lower = samples[2 * row], samples[2 * row + 1]
        for column in range(image.shape[1]):
            total = (upper[2 * column] & mask) + (upper[2 * column + 1] & mask)
            total += (lower[2 * column] & mask) + (lower[2 * column + 1] & mask)
            image[row, column] = ((total >> shift) + 2) >> 2
    return image
