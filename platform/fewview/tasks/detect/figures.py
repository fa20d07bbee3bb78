"""The meshes of the generated crowd: simple figures on a tiled floor."""

from collections.abc import Sequence

import numpy as np

from fewview_data.rigs.ground import Ground
from fewview_render.geometry import Mesh

SIDES = 10
TROUSERS, SHIRT, SKIN, HAIR = range(4)
# Rings from sole to crown: height as a share of the figure's, half width in metres, and the colour above it.
OUTLINE = np.array(
    [
        (0.00, 0.11, TROUSERS),
        (0.50, 0.19, SHIRT),
        (0.80, 0.25, SHIRT),
        (0.85, 0.06, SKIN),
        (0.92, 0.11, SKIN),
        (0.96, 0.11, HAIR),
        (1.00, 0.00, HAIR),
    ]
)
TILES_A_SIDE = 24


def figure(position: np.ndarray, rng: np.random.Generator) -> Mesh:
    """Somebody of random height, clothes and heading."""
    angles = np.linspace(0, 2 * np.pi, SIDES + 1)
    ring = (np.cos(angles) + 0.7j * np.sin(angles)) * np.exp(2j * np.pi * rng.random())
    around = OUTLINE[:, 1, None] * ring
    heights = np.broadcast_to(OUTLINE[:, 0, None] * rng.uniform(1.55, 1.9), around.shape)
    vertices = np.stack([position[0] + around.real, position[1] + around.imag, heights], axis=-1)
    skin = np.array([235, 190, 160]) * rng.uniform(0.4, 1)
    palette = np.array([rng.uniform(10, 130, 3), rng.uniform(20, 255, 3), skin, [rng.uniform(10, 110)] * 3])
    return _sheet(vertices, palette[OUTLINE[:-1, 2].astype(int), None].repeat(SIDES, axis=1))


def floor(ground: Ground) -> Mesh:
    """Tiles under the ground and two metres around it."""
    xs, ys = (np.linspace(low - 2, high + 2, TILES_A_SIDE + 1) for low, high in (ground.x, ground.y))
    vertices = np.stack([*np.meshgrid(xs, ys), np.zeros((len(ys), len(xs)))], axis=-1)
    dark = np.indices((TILES_A_SIDE, TILES_A_SIDE)).sum(axis=0) % 2
    return _sheet(vertices, np.array([(250, 244, 230), (225, 218, 205)])[dark])


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes[:-1])])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=True)]),
        face_colours=np.concatenate([np.asarray(mesh.face_colours) for mesh in meshes]),
    )


def _sheet(vertices: np.ndarray, colours: np.ndarray) -> Mesh:
    """A lattice of vertices [R + 1, C + 1, 3] as quadrilaterals with colours [R, C, 3]."""
    index = np.arange(vertices[..., 0].size).reshape(vertices.shape[:2])
    corners = np.stack([index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]], axis=-1)
    faces = corners[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    face_colours = colours.reshape(-1, 3).repeat(2, axis=0).astype(np.uint8)
    return Mesh(vertices.reshape(-1, 3), faces, face_colours=face_colours)
