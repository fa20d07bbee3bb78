"""Wavefront OBJ: faces, lines and points with their materials, or vertices alone as a cloud."""

from dataclasses import replace

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import (
    Mesh,
    PointCloud,
    check_count,
    checked_coordinates,
    to_colours,
    without_overshoot,
)
from fewview_render.readers.assembly import assemble
from fewview_render.readers.mtl import MaterialLibraries
from fewview_render.readers.obj_text import ObjText
from fewview_render.readers.parts import Part, grouped
from fewview_render.readers.polygons import corner_triangles
from fewview_render.readers.side_files import SideFiles
from fewview_render.settings import RenderSettings

_UNREAD = {"surf": "free-form surfaces", "curv": "free-form curves", "call": "other files"}


def read_obj(content: bytes, side_files: SideFiles, settings: RenderSettings) -> Mesh | PointCloud:
    text, up = ObjText(content), "y" if settings.version > 1 else "z"
    for keyword, feature in _UNREAD.items():
        for line, _ in text.statements(keyword):
            raise InputError(f"line {line + 1}: {feature} ({keyword}) are not read; export it as polygons")
    check_count(len(text.lines("v ")), "vertices")
    table = text.table("v", 3, 6)
    vertices, colours = checked_coordinates(table[:, :3], "vertex"), _vertex_colours(text, table[:, 3:])
    elements = {keyword: found for keyword in "flp" if len((found := text.corners(keyword))[0])}
    if not elements and (not len(vertices) or len(text.lines("vt "))):
        raise InputError("it has no faces: it is truncated, or not an OBJ file")
    normals = text.table("vn", 3, 3) if elements.keys() <= {"p"} else None
    normals = normals if normals is not None and len(normals) == len(vertices) else None
    if not elements:
        return PointCloud(vertices, colours, normals, up)

    uses = list(text.statements("usemtl")) if settings.colour else []
    libraries = MaterialLibraries(
        list(text.statements("mtllib")) if uses else [], side_files, settings.revision
    )
    numbers: dict[tuple[str | None, str], int] = {(None, ""): 0}
    name_of_use = np.array([0, *(numbers.setdefault(libraries.find(*use), len(numbers)) for use in uses)])
    names = list(numbers)
    uv = None
    parts = []
    for keyword, (lines, written, written_uv) in elements.items():
        indices = _resolved(written, lines, text.lines("v "), "vertex")
        cells = _cells(keyword, vertices, indices, lines)
        name_of_cell = name_of_use[np.searchsorted([line for line, _ in uses], lines[cells[:, 0]])]
        for name, chosen in grouped(name_of_cell):
            corners = cells[chosen]
            material = libraries.material(*names[name])
            if colours is not None and not material.colour.any():  # as under a texture, 0 means "unused"
                material = replace(material, colour=np.ones(3))
            part = Part(vertices, indices[corners], material, colours, normals=normals)
            if material.texture:
                # The last row is for the corners that name no texture coordinate.
                uv = np.nan_to_num(np.vstack([text.table("vt", 1, 2), [0, 0]])) if uv is None else uv
                given, rows = written_uv[corners] != 0, np.full(corners.shape, len(uv) - 1)
                named = corners[given]
                rows[given] = _resolved(
                    written_uv[named], lines[named], text.lines("vt "), "texture coordinate"
                )
                part = part.mapped(uv, rows).without_repeated_colours()
            parts.append(part)
    return assemble(parts, up)


def _vertex_colours(text: ObjText, columns: np.ndarray) -> np.ndarray | None:
    """They follow x y z. ZBrush lists them in comments instead, as a mask and RGB in hexadecimal."""
    painted = ~np.isnan(columns[:, 2])
    if painted.any():
        colours = np.full(columns.shape, 255, np.uint8)
        colours[painted] = to_colours(without_overshoot(columns[painted]))
        return colours
    if not (digits := "".join(rest for _, rest in text.statements("#MRGB"))):
        return None
    try:
        return np.frombuffer(bytes.fromhex(digits), np.uint8).reshape(len(columns), 4)[:, 1:]
    except ValueError:
        raise InputError("its #MRGB comments do not give one colour for each vertex") from None


def _resolved(written: np.ndarray, lines: np.ndarray, defined: np.ndarray, what: str) -> np.ndarray:
    """Indices from 0. A file counts from 1 or, with a minus sign, back from the line that it is on."""
    indices, relative = written - 1, written < 0
    indices[relative] = np.searchsorted(defined, lines[relative]) + written[relative]
    for at in np.flatnonzero((indices < 0) | (indices >= len(defined)))[:1]:
        raise InputError(f"line {lines[at] + 1} uses {what} {written[at]}, but there are {len(defined):,}")
    return indices


def _cells(keyword: str, vertices: np.ndarray, indices: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The triangles, line segments or points, as the numbers of their corners."""
    if keyword == "p":
        return np.arange(len(lines))[:, None]
    if keyword == "l":
        return np.flatnonzero(np.diff(lines) == 0)[:, None] + [0, 1]
    starts = np.flatnonzero(np.diff(lines, prepend=-1))
    return corner_triangles(vertices, indices, np.diff(starts, append=len(lines)))[0]
