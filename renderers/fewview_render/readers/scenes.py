"""OBJ, STL, PLY and GLB through trimesh, merged into one mesh or cloud."""

import io
import json
import posixpath
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import trimesh

from fewview_base.errors import InputError, failure_reason
from fewview_render.geometry import Mesh, PointCloud, Textures, check_count, to_colours
from fewview_render.readers.materials import SideFiles, surface_of

_UNREAD_EXTENSIONS = {"KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_texture_basisu"}


def read_scene(
    content: bytes, name: str, side_file: Callable[[str], bytes] | None, colour: bool
) -> Mesh | PointCloud:
    kind = name.rpartition(".")[2].lower()
    side_files = SideFiles(posixpath.dirname(name), side_file)
    try:
        textured = _check_glb(content) if kind == "glb" else False
        if kind == "ply":
            _check_ply(content)
        if kind == "obj":
            content = re.sub(rb"\r\n?[ \t]*+|\n[ \t]++", b"\n", content).replace(
                b"\t", b" "
            )  # trimesh skips such lines
        with np.errstate(all="ignore"):
            scene = trimesh.load_scene(
                io.BytesIO(content), kind, resolver=side_files, process=False, skip_materials=not colour
            )
            geometry = _merge(scene, gltf=kind == "glb")
    except InputError:
        raise
    except Exception as error:  # trimesh's parsers fail on a damaged file with whatever error comes first
        raise InputError(f"not a readable {kind.upper()} file ({failure_reason(error):.200})") from None
    if colour and textured and isinstance(geometry, Mesh) and geometry.textures is None:
        side_files.faults.append("its texture cannot be read")
    if side_files.faults:
        raise InputError(f"{side_files.faults[0]}; supply it, or render shapes alone with --no-colour")
    geometry.up = "y" if kind == "glb" else "z"
    return geometry


def _check_glb(content: bytes) -> bool:
    """Refuse what trimesh would allocate blindly or read as zeros. Returns whether a texture is used."""
    if content[:4] != b"glTF" or int.from_bytes(content[8:12], "little") > len(content):
        raise InputError("truncated, or not a GLB file")
    document = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    for extension in _UNREAD_EXTENSIONS.intersection(document.get("extensionsRequired", [])):
        raise InputError(f"it is compressed with {extension}; export it without compression")
    accessors = document.get("accessors", [])
    check_count(sum(accessor["count"] for accessor in accessors) // 10, "tens of values in the header")
    check_count(
        sum(accessor["count"] for accessor in accessors if "bufferView" not in accessor), "empty values"
    )
    parts = [part for mesh in document.get("meshes", []) for part in mesh["primitives"]]
    materials = [document["materials"][part["material"]] for part in parts if "material" in part]
    return any("baseColorTexture" in material.get("pbrMetallicRoughness", {}) for material in materials)


def _check_ply(content: bytes) -> None:
    """trimesh reads a truncated text file as far as it goes, and says nothing."""
    header, found, body = content.partition(b"end_header")
    if not found:
        raise InputError("truncated, or not a PLY file: its header has no end")
    counts = [int(count) for count in re.findall(rb"^element[ \t]+\w+[ \t]+(\d+)", header, re.MULTILINE)]
    check_count(max(counts, default=0), "elements in the header")
    if re.search(rb"format\s+ascii", header) and (lines := body.rstrip().count(b"\n")) < sum(counts):
        raise InputError(f"truncated: the header promises {sum(counts):,} lines, but {lines:,} follow")


def _merge(scene: Any, gltf: bool) -> Mesh | PointCloud:
    nodes = [scene.graph[node] for node in scene.graph.nodes_geometry]
    parts = [(scene.geometry[name], matrix) for matrix, name in nodes]
    check_count(sum(len(part.vertices) for part, _ in parts), "vertices")
    meshes = [(part, matrix) for part, matrix in parts if len(getattr(part, "faces", ()))]
    if meshes:
        check_count(sum(len(part.faces) for part, _ in meshes), "triangles")
        return _merge_meshes(meshes, gltf)
    if len(parts) == 1 and "_ply_raw" in parts[0][0].metadata:
        return _ply_cloud(parts[0][0])
    raise InputError("no faces could be read: it has none, or is truncated")


def _ply_cloud(part: Any) -> PointCloud:
    element = part.metadata["_ply_raw"]["vertex"]

    def columns(*names: str) -> np.ndarray | None:
        if not set(names) <= set(element["properties"]):
            return None
        return np.column_stack([element["data"][name] for name in names])

    colours = columns("red", "green", "blue")
    return PointCloud(
        part.vertices, None if colours is None else to_colours(colours), columns("nx", "ny", "nz")
    )


def _merge_meshes(parts: list[tuple[Any, np.ndarray]], gltf: bool) -> Mesh:
    vertices, faces, vertex_colours, face_colours, uv, image_of_face = [], [], [], [], [], []
    images: dict[int, tuple[int, np.ndarray]] = {}
    offset = 0
    for part, matrix in parts:
        # Checked part by part: once merged, an index out of range would land in the next part.
        mesh = Mesh(trimesh.transform_points(part.vertices, matrix), part.faces)
        surface = surface_of(part, gltf, images)
        vertices.append(mesh.vertices)
        faces.append(mesh.faces + offset)
        vertex_colours.append(np.broadcast_to(surface.vertex_colours, mesh.vertices.shape))
        face_colours.append(np.broadcast_to(surface.face_colours, mesh.faces.shape))
        uv.append(np.broadcast_to(surface.uv, (len(mesh.vertices), 2)))
        image_of_face.append(np.full(len(mesh.faces), surface.image, np.int32))
        offset += len(mesh.vertices)
    textures = None
    if images:
        pixels = [image for _, image in images.values()]
        textures = Textures(pixels, np.concatenate(image_of_face), np.concatenate(uv, dtype=np.float32))
    return Mesh(
        np.concatenate(vertices),
        np.concatenate(faces),
        _tints(vertex_colours),
        _tints(face_colours),
        textures,
    )


def _tints(parts: list[np.ndarray]) -> np.ndarray | None:
    return None if all((part == 255).all() for part in parts) else np.concatenate(parts).astype(np.uint8)
