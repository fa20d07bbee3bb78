"""A file's bytes to a mesh or a point cloud. A fault is an InputError whose message is one line."""

import codecs
from collections.abc import Callable
from pathlib import PurePosixPath

from fewview_base.errors import InputError
from fewview_render.geometry import MAX_FILE_BYTES, Mesh, PointCloud
from fewview_render.readers.scanobjectnn import read_bin
from fewview_render.settings import SUFFIXES, RenderSettings

TABLE_SUFFIXES = frozenset({".txt", ".csv"})
"""Read as text clouds when asked for. Most such files are something else, so they are not in SUFFIXES."""

SideFile = Callable[[str], bytes]
"""Reads a material or texture file. Its path is given in the same terms as the name of the mesh."""


def read_geometry(
    content: bytes, name: str, settings: RenderSettings, side_file: SideFile | None = None
) -> Mesh | PointCloud:
    # These load numba, which listing a source does without.
    from fewview_render.readers.clouds import read_npy, read_pcd
    from fewview_render.readers.off import read_off
    from fewview_render.readers.text_clouds import read_text_cloud

    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in SUFFIXES | TABLE_SUFFIXES:
        raise InputError(f"not a known kind of mesh or point cloud ({', '.join(sorted(SUFFIXES))})")
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if not content:
        raise InputError("the file is empty")
    if suffix == ".bin":
        return read_bin(content, settings.background_points)
    content = content.removeprefix(codecs.BOM_UTF8)
    if suffix == ".off":
        return read_off(content)
    if suffix == ".xyz" or suffix in TABLE_SUFFIXES:
        return read_text_cloud(content)
    if reader := {".npy": read_npy, ".pcd": read_pcd}.get(suffix):
        return reader(content)
    # trimesh takes longer to import than a hundred OFF files take to read.
    from fewview_render.readers.scenes import read_scene

    return read_scene(content, name, side_file, settings.colour)
