"""PLY: a mesh with its colours, textures and edges, or vertices alone as a cloud."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import (
    Mesh,
    PointCloud,
    check_indices,
    checked_coordinates,
    has_hue,
    to_colours,
    without_overshoot,
)
from fewview_render.readers.assembly import assemble
from fewview_render.readers.columns import COLOUR_NAMES, NORMAL_NAMES, named
from fewview_render.readers.materials import Material, Texture
from fewview_render.readers.parts import Part, grouped
from fewview_render.readers.ply_elements import Element, read_elements
from fewview_render.readers.polygons import corner_triangles, strip_triangles
from fewview_render.readers.side_files import SideFiles
from fewview_render.settings import RenderSettings

_UV_NAMES = (("s", "t"), ("u", "v"), ("textureu", "texturev"), ("textures", "texturet"))
_CHANNEL_NAMES = (*COLOUR_NAMES, ("gray",) * 3, ("grey",) * 3)
_SPLAT_NAMES = (("fdc0", "fdc1", "fdc2"),)
_SPLAT_SCALE = 0.5 / np.sqrt(np.pi)  # the constant spherical harmonic


def read_ply(content: bytes, side_files: SideFiles, settings: RenderSettings) -> Mesh | PointCloud:
    (elements, comments), colour = read_elements(content), settings.colour
    elements = {name: element for name, element in elements.items() if element.count}
    vertex = elements.get("vertex", Element(0))
    if (positions := _table(vertex, [("x", "y", "z")])) is None:
        raise InputError("it has no vertices with the properties x, y and z")
    vertices = checked_coordinates(positions, "vertex")

    def colours_of(element: Element) -> np.ndarray | None:
        return _colours(element, elements.get("material")) if colour else None

    whole = Part(vertices, np.empty((0, 3), int), colours=colours_of(vertex), uv=_table(vertex, _UV_NAMES))
    files = [line[11:].strip() for line in comments if colour and line.lower().startswith("texturefile")]
    parts = []
    for name, element in elements.items():
        if name in ("face", "tristrips"):
            parts += _faces(whole, name, element, colours_of(element), files, side_files)
        elif name == "edge" and (ends := _table(element, [("vertex1", "vertex2")])) is not None:
            parts.append(
                replace(whole, cells=_indices(ends, len(vertices)), cell_colours=colours_of(element))
            )
    if not parts:
        return PointCloud(vertices, whole.colours, _table(vertex, NORMAL_NAMES))
    if all(part.cells.shape[1] == 2 for part in parts):  # a cloud with a few lines in it, such as cameras
        parts.append(replace(whole, cells=np.setdiff1d(np.arange(len(vertices)), parts[0].cells)[:, None]))
    return assemble(parts, "z")


def _faces(
    whole: Part, name: str, face: Element, colours: np.ndarray | None, files: list[str], side_files: SideFiles
) -> list[Part]:
    key = next((key for key in ("vertexindices", "vertexindex") if key in face.lengths), None)
    if key is None:
        raise InputError(f"its element {name!r} has no list called vertex_indices")
    written, lengths = face.values[key], face.lengths[key]
    if name == "face":
        indices = _indices(written, len(whole.vertices))
        corners, row_of = corner_triangles(whole.vertices, indices, lengths)
    else:  # -1 ends a strip, as the end of its list does
        indices = _indices(np.where(written == -1, 0, written), len(whole.vertices))
        rows = np.arange(face.count).repeat(lengths)
        corners = strip_triangles(np.where(written == -1, -1, rows + np.cumsum(written == -1)))
        row_of = rows[corners[:, 0]]
    if not len(corners):
        raise InputError("the mesh has no faces")

    # Viewers show the colours of the vertices or of the faces, never their product. One grey is a filler.
    if colours is not None and whole.colours is not None:
        is_filler = not has_hue(whole.colours) and not np.ptp(whole.colours)
        whole, colours = (replace(whole, colours=None), colours) if is_filler else (whole, None)
    uv, image_of_row = _corner_uv(face, lengths), np.zeros(face.count, int)
    if not files or (uv is None and whole.uv is None):
        image_of_row[:] = -1
    elif "texnumber" in face.values:
        image_of_row = np.nan_to_num(face.values["texnumber"]).astype(int)
    parts = []
    for image, chosen in grouped(image_of_row[row_of]):
        if image >= len(files):
            raise InputError(f"a face uses texture {image}, but its header names {len(files)}")
        material = Material(texture=Texture(side_files.image(files[image])) if image >= 0 else None)
        tints = None if colours is None else colours[row_of[chosen]]
        part = replace(whole, cells=indices[corners[chosen]], material=material, cell_colours=tints)
        if uv is not None and image >= 0:
            part = part.mapped(uv, corners[chosen])
        parts.append(part.without_repeated_colours())
    return parts


def _corner_uv(face: Element, corners: np.ndarray) -> np.ndarray | None:
    """MeshLab's texture coordinates [corners, 2]. A face may have none."""
    if "texcoord" not in face.lengths:
        return None
    given = face.lengths["texcoord"] > 0
    if (face.lengths["texcoord"] != 2 * corners * given).any():
        raise InputError("a face's texcoord does not hold two numbers for each corner")
    uv = np.zeros((corners.sum(), 2))
    uv[given.repeat(corners)] = face.values["texcoord"].reshape(-1, 2)
    return uv


def _indices(values: np.ndarray, count: int) -> np.ndarray:
    check_indices(values, count)
    return values.astype(np.int64)


def _table(element: Element, spellings: Sequence[Sequence[str]]) -> np.ndarray | None:
    columns = named({k: v for k, v in element.values.items() if k not in element.lengths}, spellings)
    return np.column_stack(columns) if columns else None


def _colours(element: Element, materials: Element | None) -> np.ndarray | None:
    if (table := _table(element, _CHANNEL_NAMES)) is not None:
        return _scaled(table, named(element.types, _CHANNEL_NAMES)[0])
    for key in sorted(element.lengths.keys() & {"color", "colour", "rgb", "rgba"}):
        if np.ptp(lengths := element.lengths[key]) or lengths[0] < 3:
            raise InputError(f"its list {key!r} does not hold red, green and blue in every row")
        return _scaled(element.values[key].reshape(element.count, -1)[:, :3], element.types[key])
    for key in ("rgb", "rgba"):  # the Point Cloud Library packs 0xAARRGGBB into four bytes of any type
        if (packed := _table(element, [(key,)])) is not None:
            is_float = element.types[key].kind == "f" and not (packed == np.rint(packed)).all()
            bits = packed.astype("f4").view("u4") if is_float else np.nan_to_num(packed).astype(np.int64)
            return (bits >> [16, 8, 0] & 255).astype(np.uint8)
    if (table := _table(element, _SPLAT_NAMES)) is not None:
        return to_colours((0.5 + _SPLAT_SCALE * table).clip(0, 1))
    chosen = _table(element, [("materialindex",)])
    if chosen is not None and materials and (palette := _colours(materials, None)) is not None:
        if not 0 <= chosen.min() <= chosen.max() < len(palette):
            raise InputError(f"a material_index names none of its {len(palette):,} materials")
        return palette[chosen[:, 0].astype(int)]
    return None


def _scaled(colours: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return to_colours(without_overshoot(colours))
    # Programs also put 0 to 255 into wider types.
    return to_colours(colours / (65535 if dtype.itemsize > 1 and colours.max() > 255 else 255))
