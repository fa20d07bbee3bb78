"""One seeded scene, written in each format and spelling, gives the pictures of its hand-cut triangles."""

import struct
from itertools import pairwise

import DracoPy
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from fewview_render.geometry import Mesh
from fewview_render.layouts import Layout, View
from fewview_render.render import Scene, render_file
from fewview_render.settings import RenderSettings

AROUND = Layout("around", (View(10, 30), View(130, -20), View(250, 50)))
# Outlines, with their triangles: a triangle, a square, a dart and the letter L.
SHAPES = [
    ([[0, 0], [2, 0], [0, 2]], [[0, 1, 2]]),
    ([[0, 0], [2, 0], [2, 2], [0, 2]], [[0, 1, 2], [0, 2, 3]]),
    ([[0, 0], [1, 0.7], [2, 0], [1, 2]], [[0, 1, 3], [1, 2, 3]]),
    ([[2, 0], [2, 1], [1, 1], [1, 2], [0, 2], [0, 0]], [[5, 0, 1], [5, 1, 2], [5, 2, 3], [5, 3, 4]]),
]
seeds = pytest.mark.parametrize("seed", range(3))


def polygons(seed):
    """The corners, triangles and colour of each. The last two are the backs of the first two."""
    random, made = np.random.default_rng(seed), []
    for outline, triangles in SHAPES[::-1]:
        corners = Rotation.random(rng=random).apply(np.pad(outline, [(0, 0), (0, 1)]))
        made.append((corners + random.normal(size=3) / 2, np.array(triangles), random.integers(2, 256, 3)))
    for corners, triangles, colour in made[:2]:
        made.append((corners[::-1], len(corners) - 1 - triangles[:, ::-1], 257 - colour))
    return made


def merged(scene):
    """Vertices, their colours, triangles, and the polygons' vertex numbers."""
    starts = np.cumsum([0, *(len(corners) for corners, _, _ in scene)])
    return (
        np.concatenate([corners for corners, _, _ in scene]),
        np.repeat([colour for _, _, colour in scene], np.diff(starts), axis=0),
        np.concatenate([triangles + start for (_, triangles, _), start in zip(scene, starts, strict=False)]),
        [range(*span) for span in pairwise(starts)],
    )


def assert_shows(scene, content, name, files=None, backend="raster"):
    """The truth knows nothing of coincident faces: a polygon is left out where its twin faces the camera."""
    settings = RenderSettings(AROUND, 48, backend, up="z")
    images = render_file(content, name, settings, (files or {}).__getitem__).images
    truth = RenderSettings(AROUND, 48)
    placement = Scene(Mesh(merged(scene)[0], merged(scene)[2]), "", truth).placement
    for view, (image, camera) in enumerate(zip(images, truth.cameras(), strict=True)):
        eye, seen = camera.position / placement.scale + placement.centre, scene[2:4]
        for twins in (scene[0::4], scene[1::4]):
            a, b, c = twins[0][0][twins[0][1][0]]
            seen = [*seen, twins[int(np.cross(b - a, c - a) @ (eye - a) < 0)]]
        vertices, colours, triangles, _ = merged(seen)
        expected = Scene(Mesh(vertices, triangles, colours), "", truth).image(view).astype(int)
        wrong = np.abs(image - expected).max(axis=2) > 2
        if backend == "pyrender":  # its samples lie elsewhere in a pixel, so edges are left out
            around = np.lib.stride_tricks.sliding_window_view(expected, (3, 3), (0, 1))
            wrong = wrong[1:-1, 1:-1] & (np.ptp(around, axis=(3, 4)).max(axis=2) == 0)
        assert (expected < 255).any(axis=2).sum() > 100 and wrong.sum() <= 4


def words(values):
    return " ".join(f"{value:.7g}" for value in values)


def obj(scene, spelling, png):
    lines, files, count = (
        ["mtllib first.mtl second one.mtl", "vn 0 0 1"],
        {"first.mtl": "", "second one.mtl": ""},
        0,
    )
    for number, (corners, _, colour) in enumerate(scene):
        tint = {"0-255": colour, "0-1": colour / 255}.get(spelling, [])
        lines += [f"g part{number}", *(f"v {words([*corner, *tint])}" for corner in corners), "vt 0.125 0.5"]
        paint = f"Kd {words(colour / 255)}"
        if spelling == "textures":
            files[f"map {number}.png"] = png([[[0, 0, 0], colour, [9, 9, 9], [0, 0, 0]]])
            paint = f"map_Kd -bm 1 -s 2 2 -o 0.125 -clamp on map {number}.png"
        files[["first.mtl", "second one.mtl"][number % 2]] += f"newmtl Paint #{number}\n\t{paint}\n"
        lines += [f"usemtl Paint #{number}"] * (not len(tint))
        count += len(corners)
        indices = np.arange(-len(corners), 0) + (0 if spelling == "relative" else count + 1)
        corner = "{}/-1" if spelling == "textures" else ["{}", "{}/1", "{}//1", "{}/-1/1"][number % 4]
        lines.append("f " + (" \\\n " if spelling == "typed" else " ").join(map(corner.format, indices)))
    text = "\n".join(lines)
    if spelling == "typed":
        text = "\ufeff" + " # a/b\r\n\r\n  ".join(line.replace(" ", "\t ", 1) for line in lines)
    return text.encode(), {k: v.encode() if isinstance(v, str) else v for k, v in files.items()}


@seeds
@pytest.mark.parametrize("spelling", ["plain", "relative", "0-255", "0-1", "textures", "typed"])
def test_obj(seed, spelling, png):
    content, files = obj(polygons(seed), spelling, png)
    assert_shows(polygons(seed), content, "a.obj", files)


@seeds
@pytest.mark.parametrize("spelling", ["plain", "0-255", "textures"])
def test_the_back_ends_agree_on_colour(egl, seed, spelling, png):
    content, files = obj(polygons(seed), spelling, png)
    assert_shows(polygons(seed), content, "a.obj", files, "pyrender")


@seeds
def test_off(seed):
    vertices, colours, _, rings = merged(polygons(seed))
    faces = [words([len(ring), *ring, *colours[ring[0]]]) for ring in rings]
    text = "\n".join([f"OFF {len(vertices)} {len(faces)} 0", *map(words, vertices), *faces])
    assert_shows(polygons(seed), text.encode(), "a.off")


@seeds
@pytest.mark.parametrize("form", ["ascii", "binary_little_endian", "binary_big_endian"])
@pytest.mark.parametrize(
    ("names", "kind", "code", "top"),
    [
        ("red green blue", "uchar", "B", 255),
        ("r g b", "float32", "f", 1),
        ("diffuse_red diffuse_green diffuse_blue", "ushort", "H", 65535),
        ("rgba", "uint", "I", None),
    ],
)
def test_ply(seed, form, names, kind, code, top):
    vertices, colours, _, rings = merged(polygons(seed))
    tints = (colours @ [[65536], [256], [1]] + (255 << 24) if top is None else colours * top / 255).tolist()
    tints = tints if code == "f" else np.rint(tints).astype(int).tolist()
    tint_header, tint_codes = [f"property {kind} {name}" for name in names.split()], code * len(tints[0])
    on_faces, (length, length_code) = seed % 2, [("uchar", "B"), ("int", "i"), ("uint16", "H")][seed]
    header = ["ply", f"format {form} 1.0", "comment end_header", "element camera 1", "property short tilt"]
    header += [f"element vertex {len(vertices)}", *(f"property double {axis}" for axis in "zxy")]
    header += tint_header * (not on_faces) + [f"element face {len(rings)}", "property char flags"]
    header += [f"property list {length} int vertex_ind{'ex' if seed else 'ices'}", *tint_header * on_faces]
    rows = [("h", [7])]
    for vertex, tint in zip(vertices[:, [2, 0, 1]].tolist(), tints, strict=True):
        rows.append(("ddd", vertex) if on_faces else ("ddd" + tint_codes, vertex + tint))
    for ring in rings:
        codes = "b" + length_code + "i" * len(ring) + tint_codes * on_faces
        rows.append((codes, [-1, len(ring), *ring, *tints[ring[0]] * on_faces]))
    if form == "ascii":
        body = "\r\n".join(" ".join(map(str, values)) for _, values in rows).encode()
    else:
        body = b"".join(struct.pack("<>"["big" in form] + codes, *values) for codes, values in rows)
    content = ("\r\n" if seed else "\n").join([*header, "end_header", ""]).encode() + body
    assert_shows(polygons(seed), content, "a.ply")


def linear(colour):
    share = np.asarray(colour) / 255
    return np.where(share < 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4)


def gltf_geometry(gltf, corners, triangles, spelling, random):
    """A primitive and its node, which together put a polygon at `corners`."""
    turn, scale, shift = Rotation.random(rng=random), random.uniform(0.5, 2, 3), random.normal(size=3)
    scale[0] *= -1 if spelling == "mirrored" else 1
    moved = {"translation": shift.tolist(), "rotation": turn.as_quat().tolist(), "scale": scale.tolist()}
    matrix = np.vstack([np.column_stack([turn.as_matrix() * scale, shift]), [0, 0, 0, 1]])
    local, node, primitive = turn.inv().apply(corners - shift) / scale, moved, {}
    attributes = {"POSITION": gltf.accessor(local, gap=8 * (spelling == "interleaved"))}
    indices = triangles[:, ::-1].ravel() if spelling == "mirrored" else triangles.ravel()
    if spelling == "matrix":
        node = {"matrix": matrix.T.ravel().tolist()}
    elif spelling == "instanced":
        each = {key.upper(): gltf.accessor([value]) for key, value in moved.items()}
        node = {"extensions": {"EXT_mesh_gpu_instancing": {"attributes": each}}}
    elif spelling == "quantised":
        attributes = {"POSITION": gltf.accessor(np.rint(corners / 4 * 32767), "int16", 2, normalized=True)}
        node = {"scale": [4, 4, 4]}
    elif spelling == "sparse":
        rows = {"bufferView": gltf.view(bytes([0, 2])), "componentType": 5121}
        values = {"bufferView": gltf.view(local[[0, 2]].astype("f4").tobytes())}
        local[[0, 2]] = 50
        attributes = {
            "POSITION": gltf.accessor(local, sparse={"count": 2, "indices": rows, "values": values})
        }
    elif spelling == "morphed":
        change = random.normal(size=local.shape)
        attributes, node = {"POSITION": gltf.accessor(local - change / 2)}, moved | {"weights": [0, 0.5]}
        primitive = {"targets": [{"POSITION": gltf.accessor(each)} for each in (local, change)]}
    elif spelling == "skinned":  # halfway between two joints, whose bind poses are off to either side
        binds = [np.eye(4) + np.outer([side, 0, 0, 0], [0, 0, 0, 1]) for side in (3, -3)]
        joints = [gltf.add("nodes", **moved) for _ in binds]
        skin = gltf.add("skins", joints=joints, inverseBindMatrices=gltf.accessor([bind.T for bind in binds]))
        node = {"skin": skin, "translation": [9, 9, 9]}
        for joint in range(2):
            attributes[f"JOINTS_{joint}"] = gltf.accessor([[joint, 7, 0, 0]] * len(local), "uint8")
            attributes[f"WEIGHTS_{joint}"] = gltf.accessor([[0.5, 0, 0, 0]] * len(local))
    elif spelling == "strip":  # each triangle is followed by repeats, and starts at an odd place
        primitive, indices = {"mode": 5}, triangles[:, [1, 1, 0, 2, 2, 2]].ravel()
    elif spelling == "draco":
        content = DracoPy.encode(local, triangles, quantization_bits=24)
        number = DracoPy.decode(content).attributes[0]["unique_id"]
        draco = {"bufferView": gltf.view(content), "attributes": {"POSITION": number}}
        primitive, gltf.json["extensionsRequired"] = {"extensions": {DRACO: draco}}, [DRACO]
        del gltf.json["accessors"][attributes["POSITION"]]["bufferView"]
    if spelling == "unindexed":
        return {"attributes": {"POSITION": gltf.accessor(local[indices])}}, node
    indices = gltf.accessor(indices, str(random.choice(["uint8", "uint16", "uint32"])))
    return {"attributes": attributes, "indices": indices, **primitive}, node


DRACO = "KHR_draco_mesh_compression"
PAINTS = ["factor", "glossy", "emissive", "vertex colours", "texture"]
PLACES = ["matrix", "mirrored", "instanced", "interleaved", "quantised", "sparse", "morphed", "skinned"]


@seeds
@pytest.mark.parametrize("spelling", [*PAINTS, *PLACES, "strip", "unindexed", "draco"])
def test_gltf(seed, spelling, gltf):
    random, roots = np.random.default_rng(seed), []
    for corners, triangles, colour in polygons(seed):
        primitive, node = gltf_geometry(gltf, corners, triangles, spelling, random)
        factor, count = [*linear(colour), 1], len(corners)
        material = {"pbrMetallicRoughness": {"baseColorFactor": factor}}
        if spelling == "glossy":
            material = {"extensions": {"KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": factor}}}
        elif spelling == "emissive":
            material = {
                "pbrMetallicRoughness": {"baseColorFactor": [0, 0, 0, 1]},
                "emissiveFactor": [1, 1, 1],
            }
            material["emissiveTexture"] = {"index": gltf.texture([[colour]])}
        elif spelling == "vertex colours":
            material, shades = {}, np.rint([np.array(factor) * 65535] * count)
            primitive["attributes"]["COLOR_0"] = gltf.accessor(shades, "uint16", normalized=True)
        elif spelling == "texture":
            use = {"index": gltf.texture([[[0, 0, 0]], [colour]]), "texCoord": 1}
            material = {"pbrMetallicRoughness": {"baseColorTexture": use}}
            primitive["attributes"]["TEXCOORD_1"] = gltf.accessor(
                [[9, 200]] * count, "uint8", normalized=True
            )
        primitive["material"] = gltf.add("materials", **material)
        child = gltf.add("nodes", mesh=gltf.add("meshes", primitives=[primitive], weights=[1, 1]), **node)
        roots.append(gltf.add("nodes", children=[child]))
    gltf.add("scenes", nodes=[gltf.add("nodes", mesh=0, translation=[5, 5, 5])])
    gltf.json["scene"] = gltf.add("scenes", nodes=roots)
    content, name = [(gltf.glb(), "a.glb"), (gltf.text(), "a.gltf"), (gltf.text("a%20b.bin"), "c/a.gltf")][
        seed
    ]
    assert_shows(polygons(seed), content, name, {"c/a b.bin": gltf.buffer})
