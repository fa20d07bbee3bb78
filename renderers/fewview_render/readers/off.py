"""OFF meshes, with comments, polygons, colours and ModelNet's glued header."""

import re

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import Mesh, check_count, to_colours
from fewview_render.readers.numbers import read_rows
from fewview_render.readers.polygons import triangulate

_GAP = rb"(?:\s++|#[^\r\n]*+)*+"
_HEADER = re.compile(
    _GAP + rb"(?:ST)?(?P<colours>C?)(?P<normals>N?)OFF" + _GAP
    + rb"(?P<vertices>\d{1,18})[ \t]+(?P<faces>\d{1,18})(?:[ \t]+\d+)?[ \t]*(?=[\r\n#]|\Z)",
    re.IGNORECASE,
)  # fmt: skip


def read_off(content: bytes) -> Mesh:
    header = _HEADER.match(content)
    if not header:
        raise InputError("not a text OFF file: it must start with OFF and the counts of vertices and faces")
    vertex_count, face_count = int(header["vertices"]), int(header["faces"])
    check_count(vertex_count, "vertices in the header")
    check_count(face_count, "faces in the header")
    if not face_count:
        raise InputError("the mesh has no faces")
    values, bounds = read_rows(content, header.end(), vertex_count + face_count)
    if len(bounds) <= vertex_count + face_count:
        raise InputError(
            f"truncated: the header promises {vertex_count:,} vertices and {face_count:,} faces, "
            f"but {len(bounds) - 1:,} lines follow"
        )
    starts, lengths = bounds[:-1], np.diff(bounds)

    width = 3 + 3 * bool(header["normals"]) + 3 * bool(header["colours"])
    _require(lengths[:vertex_count] >= width, f"vertex {{}} has fewer than {width} numbers")
    table = _columns(values, starts[:vertex_count], width)
    vertex_colours = to_colours(table[:, -3:]) if header["colours"] and vertex_count else None

    starts, lengths = starts[vertex_count:], lengths[vertex_count:]
    corners, indices = values[starts], values[starts[0] :]
    _require((corners >= 0) & (corners < lengths), "face {} lists fewer vertices than it promises")
    _require(
        corners == np.floor(corners), "face {} does not start with a count; are the header's counts right?"
    )
    vertices = np.ascontiguousarray(table[:, :3])
    faces, polygon_of = triangulate(vertices, indices, starts - starts[0] + 1, corners.astype(np.int64))

    face_colours = None
    painted = lengths - corners > 3  # a lone number would name an entry of a colour map, which no file holds
    if painted.any():
        face_colours = np.full((face_count, 3), 255, np.uint8)
        face_colours[painted] = to_colours(_columns(values, (starts + 1 + corners)[painted].astype(int), 3))
        face_colours = face_colours[polygon_of]
    return Mesh(vertices, faces, vertex_colours, face_colours)


def _columns(values: np.ndarray, starts: np.ndarray, width: int) -> np.ndarray:
    return np.stack([values[starts + column] for column in range(width)], axis=1)


def _require(good: np.ndarray, complaint: str) -> None:
    if not good.all():
        raise InputError(complaint.format(np.argmin(good)))
