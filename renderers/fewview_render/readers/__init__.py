"""A file's bytes to a mesh or a point cloud."""

from pathlib import PurePosixPath

from fewview_render.errors import InputError
from fewview_render.geometry import MAX_FILE_BYTES, Mesh
from fewview_render.readers.off import read_off


def read_geometry(content: bytes, name: str) -> Mesh:
    if len(content) > MAX_FILE_BYTES or PurePosixPath(name).suffix.lower() != ".off":
        raise InputError("only OFF files are read so far")
    return read_off(content)
