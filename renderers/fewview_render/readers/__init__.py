"""A file's bytes to a mesh or a point cloud. A fault is an InputError whose message is one line."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import MAX_FILE_BYTES, Mesh, PointCloud
from fewview_render.readers.encodings import as_utf8
from fewview_render.readers.scanobjectnn import read_bin
from fewview_render.settings import SUFFIXES, RenderSettings

TABLE_SUFFIXES = frozenset({".txt", ".csv"})
"""Read as text clouds when asked for. Most such files are something else, so they are not in SUFFIXES."""

SideFile = Callable[[str], bytes]
"""Reads a material, texture or buffer file. Its path is given in the same terms as the name of the mesh."""


def read_geometry(
    content: bytes, name: str, settings: RenderSettings, side_file: SideFile | None = None
) -> Mesh | PointCloud:
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in SUFFIXES | TABLE_SUFFIXES:
        raise InputError(f"not a known kind of mesh or point cloud ({', '.join(sorted(SUFFIXES))})")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if not content:
        raise InputError("the file is empty")
    if suffix == ".bin":
        return read_bin(content, settings.background_points)
    if suffix != ".stl" or not content.startswith((b"\xff", b"\xfe")):  # a binary STL may start with anything
        content = as_utf8(content)
    with np.errstate(all="ignore"):  # what overflows is refused later, as not finite
        if suffix in (".obj", ".ply", ".glb", ".gltf"):
            return _read_with_side_files(content, suffix, posixpath.dirname(name), settings, side_file)
        return _read_alone(content, suffix, settings)


# Readers are imported as they are needed: listing a source does without numba, and OFF without Pillow.
def _read_alone(content: bytes, suffix: str, settings: RenderSettings) -> Mesh | PointCloud:
    from fewview_render.readers.clouds import read_npy, read_pcd
    from fewview_render.readers.off import read_off
    from fewview_render.readers.text_clouds import read_text_cloud

    if suffix == ".off":
        mesh = read_off(content)
        return replace(mesh, sided=True) if mesh.painted and settings.version > 1 else mesh
    if suffix == ".stl":
        from fewview_render.readers.stl import read_stl

        return read_stl(content)
    return {".npy": read_npy, ".pcd": read_pcd}.get(suffix, read_text_cloud)(content)


def _read_with_side_files(
    content: bytes, suffix: str, folder: str, settings: RenderSettings, side_file: SideFile | None
) -> Mesh | PointCloud:
    from fewview_render.readers.gltf import read_gltf
    from fewview_render.readers.obj import read_obj
    from fewview_render.readers.ply import read_ply
    from fewview_render.readers.side_files import SideFiles

    reader = {".obj": read_obj, ".ply": read_ply}.get(suffix, read_gltf)
    geometry = reader(content, SideFiles(folder, side_file), settings)
    if isinstance(geometry, Mesh) and not settings.revision:
        return replace(geometry, sided=False, transparency=None)
    return geometry
