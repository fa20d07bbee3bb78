"""What OBJ, glTF and PLY files may hold besides plain faces: each is drawn, or refused by its name."""

import json

import DracoPy
import numpy as np
import pytest
import trimesh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fewview_base.errors import InputError
from fewview_render.readers import read_geometry
from fewview_render.settings import RenderSettings

R, G, B, Y, W = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0], [255, 255, 255]
QUARTERS = [[R, G], [B, Y]]
CORNERS = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
VERTICES = b"v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
OBJ = b"mtllib m.mtl\n" + VERTICES + b"vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl m\nf 1/1 2/2 3/3 4/4\n"
fuzz = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def lit(colours):
    return pytest.approx(0.9 * np.array(colours), abs=2)


def read(content, name, files=None):
    return read_geometry(content, name, RenderSettings(), (files or {}).__getitem__)


def square(gltf, material=None, span=1, mode=6, order=(0, 1, 2, 3)):
    uv = (CORNERS[:, :2] * [1, -1] + [0, 1]) * span
    primitive = {"attributes": {"POSITION": gltf.accessor(CORNERS), "TEXCOORD_0": gltf.accessor(uv)}}
    primitive |= {"mode": mode, "indices": gltf.accessor(order, "uint8")}
    primitive["material"] = gltf.add("materials", **material or {})
    gltf.add("nodes", mesh=gltf.add("meshes", primitives=[primitive]))
    return gltf.glb()


def textured(use, **more):
    return {"pbrMetallicRoughness": {"baseColorTexture": use}, **more}


def ply(header, body, vertex="", extra=("",) * 4):
    rows = "".join(f"{x} {y} {z} {more}\n" for (x, y, z), more in zip(CORNERS, extra, strict=True))
    axes = "property float x\nproperty float y\nproperty float z"
    start = "ply\nformat ascii 1.0\nelement vertex 4"
    return f"{start}\n{axes}\n{vertex}\n{header}\nend_header\n{rows}{body}".encode()


@pytest.mark.parametrize(
    ("wrap", "row"), [(10497, [R, G, R, G]), (33071, [R, G, G, G]), (33648, [R, G, G, R])], ids=str
)
def test_wrap_modes(backend, front, gltf, wrap, row):
    content = square(gltf, textured({"index": gltf.texture(QUARTERS, wrapS=wrap, wrapT=33071)}), span=2)
    image = front(content, "a.glb", backend=backend)
    assert image[4, 4::8] == lit(row) and image[4::8, 4] == lit([R, B, B, B])


def test_a_texture_transform_scales_then_turns_then_moves(front, gltf):
    """As in the specification's example, a quarter turn takes u to -v. So (u, v) becomes (v, 1 - u / 2)."""
    change = {"scale": [0.5, 1], "rotation": np.pi / 2, "offset": [0, 1]}
    use = {"index": gltf.texture(QUARTERS), "extensions": {"KHR_texture_transform": change}}
    assert front(square(gltf, textured(use)), "a.glb")[8::16, 8::16] == lit([[B, B], [Y, Y]])


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("OPAQUE", [0, 0, 0, 0]), ("MASK", [255, 255, 0, 0]), ("BLEND", [255, 191, 64, 0])],
)
def test_alpha_modes(backend, front, gltf, mode, expected):
    strips = gltf.texture([[[0, 0, 0, alpha] for alpha in (0, 64, 191, 255)]])
    image = front(square(gltf, textured({"index": strips}, alphaMode=mode)), "a.glb", backend=backend)
    assert image[10, 4::8, 0] == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("statements", "left", "right"),
    [
        ("Kd 0.5", [128] * 3, [128] * 3),
        ("Kd 255 0 0 # in bytes", R, R),
        ("Kd 0 0 0\nKe 0 0 1", B, B),
        ("Kd 0.5 1 1\nmap_Kd a.png", [128, 0, 0], G),
        ("Kd 0 0 0\nMAP_KD C:\\Users\\a.png", R, G),
        ("map_Kd -mm 0.2 0.4 -blendu off a.png", [153, 51, 51], [51, 153, 51]),
        ("map_Kd -s -1 1 1 a.png", G, R),
        ("map_Kd a.png\nmap_d a.png", R, [283] * 3),
        ("Kd 0 0 0\nmap_d -imfchan g a.png", [283] * 3, [0] * 3),
        ("Kd 0 0 0\nd 0.5\nTr 1", [142] * 3, [142] * 3),
        ("Kd 1 0 0\nTr 1.000000", R, R),
        ("Kd 1 \\\r\n  0 0", R, R),
        ("map_Kd a.png -s -1 1 1", G, R),
        ("map_Kd -o 0.500 0.000 -s 1.000 a.png", G, R),
        ("Kd 0 0 0\nTr 0.25", [71] * 3, [71] * 3),
    ],
)
def test_mtl_statements(front, png, statements, left, right):
    """The white behind a see-through face is not shaded, so it counts as 255 / 0.9."""
    files = {"m.mtl": f"newmtl m\n{statements}".encode(), "a.png": png([[[*R, 255], [*G, 0]]])}
    assert front(OBJ, "a.obj", files)[10, 8::16] == lit([left, right])


def test_of_two_faces_on_one_side_the_later_shows(backend, front):
    files = {"m.mtl": b"newmtl m\nKd 1 0 0\nnewmtl n\nKd 0 1 0"}
    image = front(OBJ + b"usemtl n\nf 3 4 1 2\n", "a.obj", files, backend=backend)
    assert image[4:28, 4:28] == lit([[G] * 24] * 24)


def test_a_colour_image_without_alpha_that_is_also_map_d_is_opaque(front, png):
    files = {"m.mtl": b"newmtl m\nmap_Kd a.png\nmap_d a.png", "a.png": png(QUARTERS)}
    assert front(OBJ, "a.obj", files)[8::16, 8::16] == lit(QUARTERS)


def test_joined_obj_files_keep_their_own_materials_of_one_name():
    files = {"m.mtl": b"newmtl m\nKd 1 0 0", "n.mtl": "newmtl m\nKd 0 0 1".encode("utf-16")}
    more = b"mtllib n.mtl m.mtl\nusemtl m\nfo 1 2 \\ \n 3\nusemtl Default_OBJ\nf 2 3 4"
    assert read(OBJ + more, "a.obj", files).face_colours.tolist() == [R, R, B, W]


def test_colours_that_stray_past_0_and_1_stay_bright():
    floats = "property float red\nproperty float green\nproperty float blue"
    files = {"a.obj": VERTICES.replace(b"\n", b" 1.02 0.2 -0.01\n")}
    files["a.ply"] = ply("", "", floats, ["1.02 0.2 -0.01"] * 4)
    files["a.xyz"] = b"x y z r g b\n" + files["a.obj"].replace(b"v ", b"")
    for name, content in files.items():
        assert read(content, name).colours.tolist() == [[255, 51, 0]] * 4


@pytest.mark.parametrize("statements", ["map_Kd same.png", "map_Kd white.png", "Kd 0 0 0"])
def test_a_material_does_not_darken_vertex_colours_that_it_only_repeats(front, png, statements):
    shown = [128, 0, 0]
    files = {"m.mtl": f"newmtl m\n{statements}".encode(), "same.png": png([[shown]]), "white.png": png([[W]])}
    painted = OBJ.replace(VERTICES, VERTICES.replace(b"\n", b" 0.5 0 0\n"))
    assert front(painted, "a.obj", files)[9, 9] == lit(shown)


@pytest.mark.parametrize(
    ("names", "by_vertex", "shown"),
    [
        ("red green blue", "255 0 0", R),
        ("red green blue", "192 192 192", B),
        ("color_red color_green color_blue", "0 255 0", G),
        ("ambient_red ambient_green ambient_blue r g b", "9 9 9 0 255 0", G),
    ],
)
def test_a_ply_shows_the_colours_of_its_vertices_or_else_of_its_faces(front, names, by_vertex, shown):
    def properties(names):
        return "\n".join(f"property uchar {name}" for name in names.split())

    faces = f"element face 1\nproperty list uchar int vertex_indices\n{properties('red green blue')}"
    content = ply(faces, "4 0 1 2 3 0 0 255", properties(names), [by_vertex] * 4)
    assert front(content, "a.ply")[9, 9] == lit(shown)


@pytest.mark.parametrize(
    ("kind", "values", "colour"), [("uchar gray", "50", [50] * 3), ("list uchar float color", "4 0 1 0 1", G)]
)
def test_a_ply_colour_in_one_property(kind, values, colour):
    assert read(ply("", "", f"property {kind}", [values] * 4), "a.ply").colours.tolist() == [colour] * 4


def test_a_glossy_metal_has_the_colour_of_its_reflections(front, gltf):
    gold = {"diffuseFactor": [0, 0, 0, 1], "specularFactor": [1, 1, 0]}
    content = square(gltf, {"extensions": {"KHR_materials_pbrSpecularGlossiness": gold}})
    assert front(content, "a.glb")[9, 9] == lit(Y)


def test_draco_holds_colours_and_texture_coordinates(front, gltf):
    square(gltf, textured({"index": gltf.texture(QUARTERS)}), mode=4)
    more = {"tex_coord": CORNERS[:, :2] * [1.0, -1] + [0, 1], "colors": np.uint8([Y] * 4)}
    content = DracoPy.encode(CORNERS.astype(float), np.array([[0, 1, 2], [0, 2, 3]]), **more)
    names = {0: "POSITION", 2: "COLOR_0", 3: "TEXCOORD_0"}
    numbers = {
        names[each["attribute_type"]]: each["unique_id"] for each in DracoPy.decode(content).attributes
    }
    (primitive,) = gltf.json["meshes"][0]["primitives"]
    primitive["attributes"]["COLOR_0"] = gltf.accessor(np.zeros((4, 3)), "uint8", normalized=True)
    draco = {"bufferView": gltf.view(content), "attributes": numbers}
    primitive["extensions"] = {"KHR_draco_mesh_compression": draco}
    assert front(gltf.glb(), "a.glb")[8::16, 8::16] == lit([[R, G], [[0, 0, 0], Y]])


def test_a_ply_cloud_with_a_line_in_it_keeps_its_points():
    mesh = read(ply("element edge 1\nproperty int vertex1\nproperty int vertex2", "0 1"), "a.ply")
    assert len(mesh.faces) == 8 + 2 * 8 and np.ptp(mesh.vertices, axis=0) == pytest.approx(
        [1, 1, 0], abs=0.02
    )


def test_a_run_from_before_the_revision_gets_its_matte_and_opaque_surfaces(front, png):
    files = {"m.mtl": b"newmtl m\nKd 0.5\nd 0.5\nKe 1 1 1\nmap_Kd a.png", "a.png": png(QUARTERS)}
    assert front(OBJ, "a.obj", files, version=1, revision=0)[8::16, 8::16] == lit(QUARTERS)


def test_text_in_other_encodings(front):
    names = [name.encode("gbk") for name in ("红色", "蓝色")]
    files = {"m.mtl": b"newmtl %s\nKd 1 0 0\nnewmtl %s\nKd 0 0 1" % tuple(names)}
    assert front(OBJ.replace(b"usemtl m", b"usemtl " + names[0]), "a.obj", files)[9, 9] == lit(R)
    assert front(OBJ.decode().encode("utf-16"), "a.obj", {"m.mtl": b"newmtl m\nKd 0 1 0"})[9, 9] == lit(G)


@pytest.mark.parametrize("seed", range(20))
def test_the_triangles_of_a_polygon_cover_it_once(seed):
    """A skyline on whole numbers has many corners in line with others, where ears are easily cut wrongly."""
    random = np.random.default_rng(seed)
    heights = random.integers(1, 4, 6)
    outline = [(0, 0), (6, 0), *((x + side, heights[x]) for x in range(5, -1, -1) for side in (1, 0))]
    corners = np.roll(np.pad(outline, [(0, 0), (0, 1)]), random.integers(14), axis=0)[:: seed % 2 * 2 - 1]
    text = "".join(f"v {x} {y} {z}\n" for x, y, z in corners) + "f " + " ".join(map(str, range(1, 15)))
    mesh = read(text.encode(), "a.obj")
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).area == pytest.approx(heights.sum())


def test_zbrush_colours(front):
    assert front(VERTICES + b"#MRGB " + b"ff0000ff" * 4 + b"\nf 1 2 3 4", "a.obj")[9, 9] == lit(B)


def test_a_ply_texture_by_vertex_or_by_corner(front, png):
    faces = "comment TextureFile a.png\nelement face 1\nproperty list uchar int vertex_indices"
    by_vertex = ply(faces, "4 0 1 2 3", "property float s\nproperty float t", ["0 0", "1 0", "1 1", "0 1"])
    by_corner = ply(f"{faces}\nproperty list uchar float texcoord", "4 1 2 3 0 8 1 0 1 1 0 1 0 0")
    for content in (by_vertex, by_corner):
        assert front(content, "a.ply", {"a.png": png(QUARTERS)})[8::16, 8::16] == lit(QUARTERS)


def test_ply_strips():
    mesh = read(
        ply("element tristrips 1\nproperty list int int vertex_indices", "8 0 1 3 2 -1 1 2 0"), "a.ply"
    )
    assert mesh.faces.tolist() == [[0, 1, 3], [1, 2, 3], [1, 2, 0]]


@pytest.mark.parametrize(
    ("mode", "order"), [(1, [0, 1, 1, 2, 2, 3, 3, 0]), (2, range(4)), (3, [0, 1, 2, 3, 0])]
)
def test_lines_are_drawn_in_every_format(gltf, mode, order):
    edges = ply("element edge 4\nproperty int vertex1\nproperty int vertex2", "0 1\n1 2\n2 3\n3 0")
    meshes = [read(square(gltf, mode=mode, order=order), "a.glb"), read(VERTICES + b"l 1 2 3 4 1", "a.obj")]
    for mesh in [*meshes, read(edges, "a.ply")]:
        ends = CORNERS[[0, 1, 1, 2, 2, 3, 3, 0]].repeat(3, axis=0)
        assert np.linalg.norm(mesh.vertices - ends, axis=1) == pytest.approx(0.003 * np.sqrt(2))
        assert len(mesh.faces) == 32


def test_points_alone_are_a_cloud_and_beside_faces_are_solids(gltf):
    red = {"pbrMetallicRoughness": {"baseColorFactor": [1, 0, 0, 1]}}
    painted = VERTICES.replace(b"\n", b" 1 0 0\n")
    files = [(square(gltf, red, mode=0), "a.glb"), (painted, "a.obj"), (painted + b"p 1 2 3 -1", "a.obj")]
    for cloud in (read(*file) for file in files):
        assert (cloud.vertices.tolist(), cloud.colours.tolist(), cloud.up) == (CORNERS.tolist(), [R] * 4, "y")
    assert len(read(VERTICES + b"f 1 2 3\np 4", "a.obj").faces) == 1 + 8


def test_a_mesh_shows_once_for_each_visible_node_and_instance(gltf):
    square(gltf)
    shifts = {"attributes": {"TRANSLATION": gltf.accessor([[0, 0, 1], [0, 0, 2]])}}
    gltf.add("nodes", mesh=0, scale=[1, 1, 3], extensions={"EXT_mesh_gpu_instancing": shifts})
    gltf.add("nodes", mesh=0, translation=[0, 0, 8], scale=[0, 0, 0])
    hidden = gltf.add("nodes", mesh=0, translation=[0, 0, 9])
    gltf.add("nodes", children=[hidden], extensions={"KHR_node_visibility": {"visible": False}})
    assert read(gltf.glb(), "a.glb").vertices[:, 2].tolist() == [0] * 4 + [3] * 4 + [6] * 4


@pytest.mark.parametrize(
    ("more", "statements", "reason"),
    [
        (b"cstype bezier\nsurf 0 1 0 1 1 2 3 4", "", r"line 13: free-form surfaces \(surf\)"),
        (b"usemtl other\nf 1 2 3", "", "'other' is not in m.mtl"),
        (b"f 1 2 -5", "", "line 12 uses vertex -5"),
        (b"f 1 2 0", "", "line 12 uses vertex 0"),
        (b"f 1 2 2.5", "", "no index"),
        (b"v 1 2", "", "fewer than 3"),
        (b"f 1/5 2/1 3/1", "map_Kd a.png", "uses texture coordinate 5"),
        (b"", "Kd spectral a.rfl", "Kd spectral"),
        (b"", "map_Kd -t 1 1 a.png", "turbulence"),
        (b"", "map_Kd a.png\nmap_d -s 2 2 a.png", "map_d has other coordinates"),
        (b"", "d 0", "fully transparent"),
    ],
)
def test_an_obj_is_refused_with_the_name_of_the_feature(png, more, statements, reason):
    with pytest.raises(InputError, match=reason):
        read(OBJ + more, "a.obj", {"m.mtl": f"newmtl m\n{statements}".encode(), "a.png": png(QUARTERS)})


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "EXT_meshopt_compression"),
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "KHR_texture_basisu"),
        ({"extensionsRequired": ["VENDOR_anything"]}, "VENDOR_anything"),
        ({"materials": [{"extensions": {"KHR_materials_common": {}}}]}, "KHR_materials_common"),
        ({"asset": {"version": "1.0"}}, "glTF 1.0"),
        ({"accessors": [{"count": 3 * 10**9, "type": "VEC3", "componentType": 5126}]}, "the limit is"),
        ({"nodes": [{"children": [0]}], "scenes": [{"nodes": [0]}]}, "its own ancestor"),
        ({"nodes": [{"children": [1, 1]}, {"mesh": 0}]}, "two parents"),
        ({"nodes": [{"mesh": -1}]}, r"meshes\[-1\]"),
        ({"buffers": [{"uri": "gone.bin"}]}, "'gone.bin' is missing"),
    ],
)
def test_a_gltf_is_refused_with_the_name_of_the_feature(gltf, change, reason):
    square(gltf)
    with pytest.raises(InputError, match=reason):
        read(json.dumps(json.loads(gltf.text()) | change).encode(), "a.gltf")


@pytest.mark.parametrize("suffix", ["obj", "ply", "gltf"])
@fuzz
@given(st.lists(st.tuples(st.floats(0, 1), st.sampled_from(["", "-1", "99", "1.5", "[]", "null", "1e999"]))))
def test_a_file_with_any_digits_changed_renders_or_gives_one_line(front, gltf, png, suffix, edits):
    if not gltf.buffer:
        square(gltf, textured({"index": gltf.texture(QUARTERS)}))
    faces = ply("element face 2\nproperty list uchar int vertex_indices", "4 0 1 2 3\n3 0 1 2")
    content = {"obj": OBJ + b"l 1 3\n", "ply": faces, "gltf": gltf.text("a.bin")}[suffix]
    for share, text in edits[:2]:
        digits = [place for place, byte in enumerate(content) if chr(byte).isdigit()]
        place = digits[int(share * (len(digits) - 1))]
        content = content[:place] + text.encode() + content[place + 1 :]
    files = {"m.mtl": b"newmtl m\nmap_Kd a.png", "a.png": png(QUARTERS), "a.bin": gltf.buffer}
    try:
        assert front(content, f"a.{suffix}", files).shape == (32, 32, 3)
    except InputError as error:
        assert len(str(error).splitlines()) == 1
