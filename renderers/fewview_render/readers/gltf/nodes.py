"""Walking a glTF scene, and putting each mesh where its nodes say."""

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import check_count
from fewview_render.readers.gltf.document import Document, Json, extension
from fewview_render.readers.gltf.materials import Materials
from fewview_render.readers.gltf.primitives import primitive_part
from fewview_render.readers.parts import Part

_AT_REST: dict[str, list[float]] = {"translation": [0, 0, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 1]}


def scene_parts(document: Document) -> list[Part]:
    materials, (world, shown) = Materials(document), _walk(document)
    parts, vertex_count, cell_count = [], 0, 0
    for index in shown:
        node = document.entry("nodes", index)
        mesh = document.entry("meshes", node["mesh"])
        joints = _joints(document, node["skin"], world) if "skin" in node else None
        instances = _instances(document, node)
        for primitive in mesh["primitives"]:
            if "POSITION" not in primitive["attributes"]:
                continue
            weights = (mesh | node).get("weights", [])
            part = primitive_part(document, primitive, materials.of(primitive), weights, joints).trimmed()
            vertex_count += len(instances) * len(part.vertices)
            cell_count += len(instances) * len(part.cells)
            check_count(vertex_count, "vertices")
            check_count(cell_count, "triangles")
            # Joints alone place a skinned mesh; the transform of its own node is ignored.
            skinned = joints is not None and "JOINTS_0" in primitive["attributes"]
            matrices = instances if skinned else world[index] @ instances
            # A scale of zero hides a part. Left in, it would still stretch the object's bounds.
            parts.append(_placed(part, matrices[matrices[:, :3, :3].any(axis=(1, 2))]))
    return parts


def _walk(document: Document) -> tuple[dict[int, np.ndarray], list[int]]:
    """Each node's matrix to the world, and the nodes of the default scene that show a mesh."""
    nodes = document.json.get("nodes", [])
    children = {child for node in nodes for child in node.get("children", [])}
    roots = [index for index in range(len(nodes)) if index not in children]
    in_scene = set(roots)
    if document.json.get("scenes"):
        in_scene = set(document.entry("scenes", document.json.get("scene", 0)).get("nodes", []))
    world, shown = {}, []
    # Joints may stand outside the scene, so all roots are walked.
    pending = [(index, np.eye(4), False, True) for index in reversed(roots)]
    while pending:
        index, parent, inside, visible = pending.pop()
        node = document.entry("nodes", index)
        if index in world:
            raise InputError(f"nodes[{index}] has two parents, or is its own ancestor")
        if "matrix" in node:
            world[index] = parent @ np.array(node["matrix"], np.float64).reshape(4, 4).T
        else:
            world[index] = parent @ _matrices(*([node.get(key, rest)] for key, rest in _AT_REST.items()))[0]
        inside = inside or index in in_scene
        visible = visible and extension(node, "KHR_node_visibility").get("visible", True)
        if inside and visible and "mesh" in node:
            shown.append(index)
        pending += [(child, world[index], inside, visible) for child in reversed(node.get("children", []))]
    for index in in_scene - world.keys():
        raise InputError(f"its scene shows nodes[{index}], which is missing or is its own ancestor")
    return world, shown


def _matrices(*parts: list[list[float]] | np.ndarray) -> np.ndarray:
    """[N, 4, 4] from translations, quaternions (x, y, z, w) and scales, each of N rows or of one."""
    translation, rotation, scale = (np.asarray(part, np.float64) for part in parts)
    x, y, z, w = (rotation / np.maximum(np.linalg.norm(rotation, axis=1, keepdims=True), 1e-30)).T
    turn = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    matrices = np.zeros((max(map(len, parts)), 4, 4))
    matrices[:, :3, :3] = np.moveaxis(np.array(turn), 2, 0) * scale[:, None]
    matrices[:, :3, 3], matrices[:, 3, 3] = translation, 1
    return matrices


def _instances(document: Document, node: Json) -> np.ndarray:
    given = extension(node, "EXT_mesh_gpu_instancing").get("attributes", {})
    if not given:
        return np.eye(4)[None]
    return _matrices(
        *(document.array(given[k.upper()]) if k.upper() in given else [rest] for k, rest in _AT_REST.items())
    )


def _joints(document: Document, index: int, world: dict[int, np.ndarray]) -> np.ndarray:
    skin = document.entry("skins", index)
    joints = np.stack([world[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" not in skin:
        return joints
    binds = document.array(skin["inverseBindMatrices"])[: len(joints)]
    return joints @ binds.reshape(-1, 4, 4).swapaxes(1, 2)


def _placed(part: Part, matrices: np.ndarray) -> Part:
    """One part that holds a copy for each matrix."""
    linear, count = matrices[:, :3, :3], len(part.vertices)
    # A mirror turns the front of a triangle to the back, so its corners are reversed.
    cells = np.where(np.linalg.det(linear)[:, None, None] < 0, part.cells[:, ::-1], part.cells)
    cells = cells + count * np.arange(len(matrices))[:, None, None]
    placed = part.taking(np.tile(np.arange(count), len(matrices)), cells.reshape(-1, part.cells.shape[1]))
    moved = np.einsum("kij,nj->kni", linear, part.vertices) + matrices[:, None, :3, 3]
    placed.vertices = moved.reshape(-1, 3)
    if part.normals is not None:
        placed.normals = np.einsum("kji,nj->kni", np.linalg.pinv(linear), part.normals).reshape(-1, 3)
    return placed
