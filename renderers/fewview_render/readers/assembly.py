"""Merging the parts of a file into the one mesh or cloud that is drawn."""

from dataclasses import replace

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import (
    OPAQUE,
    Mesh,
    PointCloud,
    Textures,
    Transparency,
    check_count,
    checked_coordinates,
)
from fewview_render.readers.parts import Part
from fewview_render.readers.wires import solid_lines, solid_points


def assemble(parts: list[Part], up: str) -> Mesh | PointCloud:
    """Points alone are a cloud. Beside faces, lines and points become thin solids."""
    parts = [part.trimmed() for part in parts if len(part.cells)]
    if not parts:
        raise InputError("it has no faces, lines or points")
    parts = [part for part in parts if part.material.cutoff == OPAQUE or part.material.opacity > 0]
    if not parts:
        raise InputError("all its materials are fully transparent; render shapes alone with --no-colour")
    if all(part.cells.shape[1] == 1 and not part.material.texture for part in parts):
        return _cloud([part.taking(part.cells[:, 0], part.cells[:0]) for part in parts], up)
    if any(part.cells.shape[1] < 3 for part in parts):
        used = checked_coordinates(np.concatenate([p.vertices[np.unique(p.cells)] for p in parts]), "vertex")
        size = float(np.linalg.norm(np.ptp(used, axis=0)))
        check_count(
            sum(len(part.cells) * (1 if part.cells.shape[1] == 3 else 8) for part in parts), "triangles"
        )
        parts = [_solid(part, size) for part in parts]
    return _mesh(parts, up)


def _solid(part: Part, size: float) -> Part:
    if part.cells.shape[1] == 3:
        return part
    thicken = solid_lines if part.cells.shape[1] == 2 else solid_points
    rows, vertices, faces = thicken(part.vertices, part.cells, size)
    solid = replace(part.taking(rows, faces), vertices=vertices)
    if part.cell_colours is not None:
        solid.cell_colours = part.cell_colours.repeat(len(faces) // len(part.cells), axis=0)
    return solid


def _cloud(parts: list[Part], up: str) -> PointCloud:
    normals = [part.normals for part in parts if part.normals is not None]
    return PointCloud(
        np.concatenate([part.vertices for part in parts]),
        _colours([(part.colours, part.material.colour, len(part.vertices)) for part in parts]),
        np.concatenate(normals) if len(normals) == len(parts) else None,
        up,
    )


def _mesh(parts: list[Part], up: str) -> Mesh:
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    return Mesh(
        np.concatenate([part.vertices for part in parts]),
        np.concatenate([part.cells + start for part, start in zip(parts, starts, strict=False)]),
        _colours([(part.colours, np.ones(3), len(part.vertices)) for part in parts]),
        _colours([(part.cell_colours, part.material.colour, len(part.cells)) for part in parts]),
        _textures(parts),
        up,
        _transparency(parts),
        sided=True,
    )


def _colours(runs: list[tuple[np.ndarray | None, np.ndarray, int]]) -> np.ndarray | None:
    """Each run is its own colours or None, a factor, and its length. All white is no colour."""
    tints = [(np.rint(factor * (255 if own is None else own)), count) for own, factor, count in runs]
    if all((tint == 255).all() for tint, _ in tints):
        return None
    return np.concatenate([np.broadcast_to(tint.astype(np.uint8), (count, 3)) for tint, count in tints])


def _textures(parts: list[Part]) -> Textures | None:
    numbers: dict[tuple[object, ...], int] = {}
    images: list[np.ndarray] = []
    wraps, of_part, uvs = [], [], []
    for part in parts:
        uv, number = np.zeros((len(part.vertices), 2)), -1
        if texture := part.material.texture:
            number = numbers.setdefault((id(texture.pixels), texture.wrap), len(images))
            if number == len(images):
                images.append(texture.pixels)
                wraps.append(texture.wrap)
            given = uv if part.uv is None else part.uv
            uv = np.einsum("ij,nj->ni", texture.transform[:, :2], given) + texture.transform[:, 2]
        of_part.append(number)
        uvs.append(uv)
    if not images:
        return None
    of_face = np.repeat(of_part, [len(part.cells) for part in parts])
    return Textures(images, of_face, np.nan_to_num(np.concatenate(uvs)).clip(-1e6, 1e6).astype("f4"), wraps)


def _transparency(parts: list[Part]) -> Transparency | None:
    opacities, cutoffs = [], []
    for part in parts:
        material = part.material
        opacity = material.opacity * (np.ones(len(part.vertices)) if part.opacity is None else part.opacity)
        is_solid = opacity.min() >= 1 and not (
            material.texture and material.texture.pixels[..., 3].min() < 255
        )
        opacities.append(opacity)
        cutoffs.append(OPAQUE if is_solid else material.cutoff)
    if set(cutoffs) == {OPAQUE}:
        return None
    of_face = np.repeat(np.array(cutoffs, np.float32), [len(part.cells) for part in parts])
    return Transparency(np.concatenate(opacities, dtype=np.float32), of_face)
