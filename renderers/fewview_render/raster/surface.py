"""What varies over a face: vertex colours, textures and opacity."""

from typing import NamedTuple

import numpy as np
from numba import njit

from fewview_render.geometry import BLEND, OPAQUE, Mesh, Textures, Wrap
from fewview_render.raster.shading import MARK, pack

_CLAMP, _MIRROR = int(Wrap.CLAMP), int(Wrap.MIRROR)


class Surface(NamedTuple):
    faces: np.ndarray
    attributes: np.ndarray
    """[V, 6]: red, green, blue, u, v and opacity."""
    texels: np.ndarray
    """[T, 4]: all images end to end."""
    images: np.ndarray
    """[F, 5]: the first texel of each face's image, its width and height, and its wrap along u and v."""
    cutoffs: np.ndarray


def surface_of(mesh: Mesh) -> Surface:
    """A face with no texture gets one white texel."""
    attributes = np.empty((len(mesh.vertices), 6), np.float32)
    textures = mesh.textures or Textures([], np.full(len(mesh.faces), -1), np.zeros((1, 2)), [])
    attributes[:, :3] = 255 if mesh.vertex_colours is None else mesh.vertex_colours
    attributes[:, 3:5] = textures.uv
    attributes[:, 5] = mesh.transparency.opacity if mesh.transparency else 1
    images = [*textures.images, np.full((1, 1, 4), 255, np.uint8)]
    heights, widths = np.array([image.shape[:2] for image in images]).T
    firsts = np.cumsum(heights * widths) - heights * widths
    table = np.column_stack([firsts, widths, heights, [*textures.wraps, (Wrap.REPEAT, Wrap.REPEAT)]])
    return Surface(
        mesh.faces,
        attributes,
        np.concatenate([image.reshape(-1, 4) for image in images]),
        table.astype(np.int32)[textures.of_face],
        mesh.transparency.cutoffs if mesh.transparency else np.full(len(mesh.faces), OPAQUE, np.float32),
    )


@njit(cache=True, error_model="numpy")
def paint(samples: np.ndarray, rays: np.ndarray, lit: np.ndarray, surface: Surface) -> None:
    """Replace face numbers in `samples` by colours. `rays` is (column, row, 1) * depth, per vertex."""
    faces, attributes, texels, images, _ = surface
    for row in range(samples.shape[0]):
        for column in range(samples.shape[1]):
            if samples[row, column] <= MARK:
                continue
            face = samples[row, column] & MARK
            corners = faces[face, 0], faces[face, 1], faces[face, 2]
            weights = _weights(rays, corners, row, column)
            u, v = _mixed(attributes, corners, weights, 3), _mixed(attributes, corners, weights, 4)
            texel, light = _texel(images, face, u, v), lit[face]
            samples[row, column] = pack(
                _mixed(attributes, corners, weights, 0) * ((light & 255) * (texels[texel, 0] / 255**2)),
                _mixed(attributes, corners, weights, 1) * ((light >> 8 & 255) * (texels[texel, 1] / 255**2)),
                _mixed(attributes, corners, weights, 2) * ((light >> 16 & 255) * (texels[texel, 2] / 255**2)),
            )


@njit(cache=True, error_model="numpy")
def covers(surface: Surface, rays: np.ndarray, face: int, row: int, column: int, density: int) -> bool:
    """Whether a see-through face hides what is behind a sample.

    A blended face covers as many of a pixel's four samples as its opacity says, so nothing needs sorting.
    """
    faces, attributes, texels, images, cutoffs = surface
    corners = faces[face, 0], faces[face, 1], faces[face, 2]
    weights = _weights(rays, corners, row, column)
    u, v = _mixed(attributes, corners, weights, 3), _mixed(attributes, corners, weights, 4)
    opacity = _mixed(attributes, corners, weights, 5) * texels[_texel(images, face, u, v), 3] / 255
    cutoff = cutoffs[face]
    if cutoff == BLEND:
        cutoff = 0.5 if density == 1 else (2 * ((row ^ column) & 1) + (row & 1) + 0.5) / 4
    return opacity >= cutoff - 1e-6


@njit(cache=True, inline="always")
def _weights(rays: np.ndarray, corners: tuple[int, int, int], row: int, column: int) -> tuple[float, ...]:
    """Volumes spanned by the ray and each edge weigh the corners, correctly in perspective."""
    a, b, c = corners
    ax, ay = rays[a, 0] - column * rays[a, 2], rays[a, 1] - row * rays[a, 2]
    bx, by = rays[b, 0] - column * rays[b, 2], rays[b, 1] - row * rays[b, 2]
    cx, cy = rays[c, 0] - column * rays[c, 2], rays[c, 1] - row * rays[c, 2]
    first, second = abs(bx * cy - by * cx) + 1e-200, abs(cx * ay - cy * ax) + 1e-200
    third = abs(ax * by - ay * bx) + 1e-200
    total = first + second + third
    return first / total, second / total, third / total


@njit(cache=True, inline="always")
def _mixed(
    attributes: np.ndarray, corners: tuple[int, int, int], weights: tuple[float, ...], k: int
) -> float:
    a, b, c = corners
    return weights[0] * attributes[a, k] + weights[1] * attributes[b, k] + weights[2] * attributes[c, k]


@njit(cache=True, inline="always")
def _texel(images: np.ndarray, face: int, u: float, v: float) -> int:
    first, width, height = images[face, 0], images[face, 1], images[face, 2]
    up = _wrapped(v, height, images[face, 4])
    return first + (height - 1 - up) * width + _wrapped(u, width, images[face, 3])


@njit(cache=True, inline="always")
def _wrapped(share: float, size: int, wrap: int) -> int:
    if wrap == _MIRROR:
        share = 1 - abs(share - 2 * np.floor(share / 2) - 1)
    elif wrap != _CLAMP:
        share -= np.floor(share)
    return min(max(int(share * size), 0), size - 1)
