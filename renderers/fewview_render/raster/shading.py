"""From what covers each sample to a pixel. A colour travels as one integer, 0xBBGGRR."""

import numpy as np
from numba import njit

AMBIENT, DIFFUSE = 0.3, 0.6
MARK = 0xFFFFFFFF


@njit(cache=True, inline="always")
def _pack(red: float, green: float, blue: float) -> np.int32:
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
        lit[i] = _pack(colours[0, i] * shade, colours[1, i] * shade, colours[2, i] * shade)
    return lit


@njit(cache=True, error_model="numpy")
def paint(
    samples: np.ndarray,
    screen: np.ndarray,
    faces: np.ndarray,
    lit: np.ndarray,
    attributes: np.ndarray,
    texels: np.ndarray,
    face_images: np.ndarray,
) -> None:
    """Replace face numbers in `samples` by colours that vary over the face.

    `screen` is (column * depth, row * depth, depth) and `attributes` is (red, green, blue, u, v), per vertex.
    `face_images` [F, 3] has each face's first place in `texels` [T, 3], and its image's width and height.
    """
    weights, mixed = np.empty(3), np.empty(5)
    for row in range(samples.shape[0]):
        for column in range(samples.shape[1]):
            if samples[row, column] <= MARK:
                continue
            face = samples[row, column] & MARK
            # Volumes spanned by the ray and each edge weigh the corners, correctly in perspective.
            for corner in range(3):
                a, b = faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]
                ax, ay = screen[a, 0] - column * screen[a, 2], screen[a, 1] - row * screen[a, 2]
                bx, by = screen[b, 0] - column * screen[b, 2], screen[b, 1] - row * screen[b, 2]
                weights[corner] = abs(ax * by - ay * bx) + 1e-200
            total = weights[0] + weights[1] + weights[2]
            for k in range(5):
                mixed[k] = 0
                for corner in range(3):
                    mixed[k] += weights[corner] / total * attributes[faces[face, corner], k]
            first, width, height = face_images[face, 0], face_images[face, 1], face_images[face, 2]
            across = min(int(mixed[3] % 1 * width), width - 1)
            texel = first + (height - 1 - min(int(mixed[4] % 1 * height), height - 1)) * width + across
            for k in range(3):
                mixed[k] *= (lit[face] >> 8 * k & 255) * (texels[texel, k] / 255**2)
            samples[row, column] = _pack(mixed[0], mixed[1], mixed[2])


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
