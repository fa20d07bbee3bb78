"""One primitive of a glTF mesh as a part: decoded, morphed and skinned."""

import numpy as np

from fewview_base.errors import InputError, failure_reason
from fewview_render.readers.gltf.document import Document, Json, extension
from fewview_render.readers.gltf.materials import shown
from fewview_render.readers.materials import Material
from fewview_render.readers.parts import Part
from fewview_render.readers.polygons import strip_triangles

_POINTS, _LINES, _LINE_LOOP, _LINE_STRIP, _TRIANGLES, _TRIANGLE_STRIP, _TRIANGLE_FAN = range(7)


def primitive_part(
    document: Document, primitive: Json, material: Material, weights: list[float], joints: np.ndarray | None
) -> Part:
    """`weights` are those of the morph targets. `joints` [J, 4, 4] take a skinned mesh to the world."""
    decoded, faces = _draco(document, primitive)
    attributes = primitive["attributes"]

    def attribute(name: str) -> np.ndarray:
        values = document.array(attributes[name], decoded.get(name)).astype(np.float64)
        for target, weight in zip(primitive.get("targets", []), weights, strict=False):
            if weight and name in target:
                change = document.array(target[name])
                values[:, : change.shape[1]] += float(weight) * change
        if name != "POSITION" and len(values) != len(vertices):
            raise InputError(f"a primitive has {len(vertices):,} positions, but {len(values):,} of {name}")
        return values

    vertices: np.ndarray = attribute("POSITION")
    if faces is not None:
        cells = faces
    elif "indices" in primitive:
        cells = _cells(document.array(primitive["indices"])[:, 0].astype(np.int64), primitive)
    else:
        cells = _cells(np.arange(len(vertices)), primitive)
    part = Part(vertices, cells, material)
    if joints is not None and "JOINTS_0" in attributes:
        sets = range(sum(name.startswith("JOINTS_") for name in attributes))
        bones, shares = (np.hstack([attribute(f"{key}_{n}") for n in sets]) for key in ("JOINTS", "WEIGHTS"))
        part.vertices = _skinned(vertices, joints, bones.astype(np.int64), shares)
    elif cells.shape[1] == 1 and "NORMAL" in attributes:
        part.normals = attribute("NORMAL")
    if material.texture and (uv_name := f"TEXCOORD_{material.texture.uv_set}") in attributes:
        part.uv = attribute(uv_name)
    if document.settings.colour and "COLOR_0" in attributes:
        colours = attribute("COLOR_0")
        # Some exporters leave out that their bytes are normalised.
        colours /= 1 if colours.max(initial=0) <= 2 else 255 if colours.max() <= 255 else 65535
        part.colours = np.rint(255 * shown(colours[:, :3], document.settings.revision)).astype(np.uint8)
        part.opacity = colours[:, 3] if colours.shape[1] == 4 else None
    return part


def _cells(indices: np.ndarray, primitive: Json) -> np.ndarray:
    mode = primitive.get("mode", _TRIANGLES)
    if width := {_POINTS: 1, _LINES: 2, _TRIANGLES: 3}.get(mode):
        return indices[: len(indices) // width * width].reshape(-1, width)
    if mode == _LINE_LOOP:
        return np.column_stack([indices, np.roll(indices, -1)])
    if mode == _LINE_STRIP:
        return np.column_stack([indices[:-1], indices[1:]])
    if mode == _TRIANGLE_STRIP:
        return indices[strip_triangles(np.zeros(len(indices), int))]
    if mode == _TRIANGLE_FAN:
        return np.column_stack([indices[:1].repeat(len(indices[2:])), indices[1:-1], indices[2:]])
    raise InputError(f"a primitive has the unknown mode {mode!r:.20}")


def _draco(document: Document, primitive: Json) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The attributes and the triangles that Draco holds, if the primitive is compressed."""
    if not (draco := extension(primitive, "KHR_draco_mesh_compression")):
        return {}, None
    import DracoPy

    content = bytes(document.view(draco["bufferView"]))
    try:
        mesh = DracoPy.decode(content)
    except Exception as error:  # DracoPy has types of its own, and passes on those of C++
        raise InputError(f"its Draco data cannot be decoded ({failure_reason(error):.100})") from None
    arrays = {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}
    faces = np.asarray(mesh.faces, np.int64).reshape(-1, 3) if isinstance(mesh, DracoPy.DracoMesh) else None
    return {name: arrays[number] for name, number in draco["attributes"].items()}, faces


def _skinned(vertices: np.ndarray, joints: np.ndarray, bones: np.ndarray, shares: np.ndarray) -> np.ndarray:
    totals = shares.sum(axis=1, keepdims=True)
    moved = np.where(totals > 0, 0.0, vertices)
    for bone, share in zip(bones.T, (shares / np.where(totals > 0, totals, 1)).T, strict=True):
        matrices = joints[np.where(share > 0, bone, 0), :3]  # an unused slot may name any joint
        moved += share[:, None] * (np.einsum("nij,nj->ni", matrices[..., :3], vertices) + matrices[..., 3])
    return moved
