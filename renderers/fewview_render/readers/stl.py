"""STL meshes, text or binary, through trimesh."""

import io

import numpy as np
import trimesh

from fewview_base.errors import InputError, failure_reason
from fewview_render.geometry import Mesh


def read_stl(content: bytes) -> Mesh:
    try:
        scene = trimesh.load_scene(io.BytesIO(content), "stl", process=False)
        solids = [solid.triangles.reshape(-1, 3) for solid in scene.geometry.values() if len(solid.faces)]
    except Exception as error:  # trimesh's parsers fail on a damaged file with whatever error comes first
        raise InputError(f"not a readable STL file ({failure_reason(error):.200})") from None
    if not solids:
        raise InputError("no faces could be read: it has none, or is truncated")
    corners = np.concatenate(solids)
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))
