import contextlib
import io
import sys

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fewview_base.errors import InputError, WorkError
from fewview_render.layouts import Layout, View
from fewview_render.readers.numbers import read_rows
from fewview_render.readers.off import read_off
from fewview_render.render import render_file
from fewview_render.settings import RenderSettings

FRONT = Layout("front", (View(0, 0),))
TRIANGLE = b"OFF\n3 1 0\n0 0 0\n1 0 0\n0 0 1\n3 0 1 2\n"
PLY = (
    "ply\nformat {} 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    "element face {}\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n0 0 1\n{}"
)
SQUARE = b"v 0 0 0\nv 1 0 0\nv 1 0 1\nv 0 0 1\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
TEXTURED = b"mtllib m.mtl\n" + SQUARE + b"usemtl skin\nf 1/1 2/2 3/3 4/4\n"
QUARTERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8)
fuzz = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def front(content, name, files=None, **options):
    chosen = RenderSettings(FRONT, 32, **{"up": "z"} | options)
    return render_file(content, name, chosen, (files or {}).__getitem__).images[0].astype(int)


def exported(geometry, kind):
    content = geometry.export(file_type=kind)
    return content.encode() if isinstance(content, str) else content


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels.repeat(9, axis=0).repeat(9, axis=1)).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize("name", ["toilet_0347.off", "glued_header.off"])
def test_off_equals_trimesh_on_real_meshes(shared_data, name):
    file = shared_data("reference-views") / name
    ours, theirs = read_off(file.read_bytes()), trimesh.load_mesh(file, process=False)
    assert np.array_equal(ours.vertices, theirs.vertices) and np.array_equal(ours.faces, theirs.faces)


@pytest.mark.parametrize(
    "content",
    [
        TRIANGLE.replace(b"OFF\n", b"OFF"),
        TRIANGLE.replace(b"\n", b"\r\n\r\n"),
        TRIANGLE.replace(b"\n", b"\r").replace(b" ", b" \t"),
        b"\xef\xbb\xbf# title\n" + TRIANGLE.replace(b"\n", b" # caf\xe9\n").lower(),
        b"OFF 3 1\n-0 .0 0.\n+1e0 0 0\n0 0 100E-2\n3 0 1 2",
    ],
)
def test_off_as_it_is_really_written(content):
    assert np.array_equal(front(content, "A.OFF"), front(TRIANGLE, "a.off"))


@pytest.mark.parametrize("start", range(8))
@pytest.mark.parametrize("direction", [1, -1])
def test_a_concave_polygon_keeps_its_area(start, direction):
    letter_u = np.roll([[0, 0], [3, 0], [3, 3], [2, 3], [2, 1], [1, 1], [1, 3], [0, 3]], start, 0)[
        ::direction
    ]
    lines = ["OFF 8 1 0", *(f"{x} 5 {z}" for x, z in letter_u), "8 0 1 2 3 4 5 6 7"]
    mesh = read_off("\n".join(lines).encode())
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).area == pytest.approx(7)


def test_a_long_winding_polygon_keeps_its_area():
    turns = np.linspace(0, 20, 300)
    outer, inner = ((turns + gap) * np.exp(1j * turns) for gap in (4, 2))
    spiral = np.concatenate([outer, inner[::-1]])
    lines = ["OFF 600 1", *(f"{p.real} {p.imag} 0" for p in spiral), " ".join(map(str, [600, *range(600)]))]
    mesh = read_off("\n".join(lines).encode())
    shoelace = (spiral.conj() * np.roll(spiral, -1)).imag.sum() / 2
    assert trimesh.Trimesh(mesh.vertices, mesh.faces).area == pytest.approx(shoelace)


@fuzz
@given(st.lists(st.floats(-1e90, 1e90), min_size=1, max_size=9), st.sampled_from(["{!r}", "{:f}", "{:.25E}"]))
def test_numbers_are_read_as_python_reads_them(numbers, style):
    words = [style.format(number) for number in numbers]
    values, _ = read_rows(" ".join(words).encode(), 0, 1)
    assert values == pytest.approx([float(word) for word in words], rel=1e-14, abs=1e-280)


@fuzz
@given(
    st.lists(st.tuples(st.integers(0, 80), st.integers(0, 3), st.text("0123456789-.e# \nxC", max_size=12)))
)
def test_a_damaged_off_file_renders_or_gives_one_line(edits):
    content = b"OFF\n5 2 0\n0 0 0\n2 0 0\n2 0 2\n1 0 1\n0 0 2\n5 0 1 2 3 4 255 0 0\n3 0 1 2\n"
    for place, length, text in edits[:4]:
        content = content[:place] + text.encode() + content[place + length :]
    try:
        assert front(content, "a.off").shape[:2] == (32, 32)
    except InputError as error:
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize("kind", ["obj", "stl", "stl_ascii", "ply", "glb"])
def test_other_formats_give_the_pixels_of_off(kind):
    cone = trimesh.creation.cone(1, 3, sections=7)
    expected = front(exported(cone, "off"), "a.off")
    if kind in ("glb", "obj"):  # y is up in these
        cone.apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, [1, 0, 0]))
    assert np.abs(front(exported(cone, kind), f"a.{kind[:3]}", up="auto") - expected).max() <= 1


@pytest.mark.parametrize("kind", ["obj", "stl", "ply", "glb"])
def test_a_file_cut_anywhere_renders_or_gives_an_input_error(kind):
    content, refused = exported(trimesh.creation.box(), kind), 0
    for length in range(0, len(content), len(content) // 25):
        refused += 1
        with contextlib.suppress(InputError):
            front(content[:length], f"a.{kind}")
            refused -= 1
    assert refused >= (10 if kind == "obj" else 25)  # OBJ holds no count, so a cut between faces cannot show


@pytest.mark.parametrize(
    ("name", "content", "files"),
    [
        ("a.off", TRIANGLE[:-1] + b" 1.0 0 0 1\n", {}),
        ("a.off", b"COFF\n3 1 0\n0 0 0 255 0 0 255\n1 0 0 255 0 0 255\n0 0 1 255 0 0 255\n3 0 1 2\n", {}),
        ("a.obj", b"\xef\xbb\xbfv 0 0 0 1 0 0\n  v 1 0 0 1 0 0\nv\t0 0 1 1 0 0\nf 1 2 3\n", {}),
        ("a.obj", TEXTURED, {"m.mtl": b"newmtl skin\nKd 1 0 0\n"}),
        ("a.obj", b"mtllib m.mtl\n" + SQUARE + b"usemtl b\nf 1 2 3 4\n", {"m.mtl": b"newmtl b\nKd 1 0 0\n"}),
        ("a.ply", exported(trimesh.creation.box(face_colors=[255, 0, 0]), "ply"), {}),
        ("a.glb", exported(trimesh.creation.box(vertex_colors=[255, 0, 0]), "glb"), {}),
    ],
    ids=["face", "vertex", "obj vertex", "material with uv", "material", "ply", "glb"],
)
def test_colours_are_drawn(backend, name, content, files):
    assert front(content, name, files, backend=backend)[24, 8] == pytest.approx([229, 0, 0], abs=1)
    assert front(content, name, colour=False)[24, 8] == pytest.approx(229, abs=1)


@pytest.mark.parametrize("kind", ["obj", "glb"])
def test_a_texture_is_drawn_the_right_way_up(backend, kind):
    files = {"cars/m.mtl": b"newmtl skin\nmap_Kd ..\\maps\\my skin.png\n", "maps/my skin.png": png(QUARTERS)}
    content = TEXTURED
    if kind == "glb":
        square = trimesh.load_mesh(io.BytesIO(TEXTURED), "obj")
        square.visual.material = trimesh.visual.material.PBRMaterial(
            baseColorTexture=Image.open(io.BytesIO(png(QUARTERS)))
        )
        content = exported(square, "glb")
        with pytest.raises(InputError, match="texture cannot be read"):
            front(content.replace(b"\x89PNG", b"junk"), "a.glb")
    image = front(content, f"cars/a.{kind}", files, backend=backend)
    assert np.abs(image[8::16, 8::16] - 0.9 * QUARTERS).max() < 2


def test_texture_coordinates_alone_give_no_colour():
    assert front(SQUARE + b"f 1/1 2/2 3/3 4/4\n", "a.obj")[16, 16] == pytest.approx(229, abs=1)


def test_the_parts_of_a_scene_keep_their_places_and_colours():
    scene = trimesh.Scene()
    for shift, colour in [(-1, [255, 0, 0]), (1, [0, 0, 255])]:
        place = trimesh.transformations.translation_matrix([shift, 0, 0])
        scene.add_geometry(trimesh.creation.box(vertex_colors=colour), transform=place)
    assert (front(exported(scene, "glb"), "a.glb")[16, [5, 16, 26]] > 200).tolist() == [
        [1, 0, 0],
        [1, 1, 1],
        [0, 0, 1],
    ]


@pytest.mark.parametrize("texture", [{}, {"skin.png": b"junk"}])
def test_a_textured_mesh_is_never_silently_grey(texture):
    with pytest.raises(InputError, match=r"'m\.mtl' is missing.*--no-colour"):
        front(TEXTURED, "a.obj")
    with pytest.raises(InputError, match=r"'skin\.png' is (missing|damaged)"):
        front(TEXTURED, "a.obj", {"m.mtl": b"newmtl skin\nmap_Kd skin.png\n", **texture})


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.off", b"", "empty"),
        ("a.fbx", TRIANGLE, "not a known kind"),
        ("a.off", b"<html>", "not a text OFF"),
        ("a.off", TRIANGLE[:-8], "truncated"),
        ("a.off", TRIANGLE[:-3], "fewer vertices"),
        ("a.off", TRIANGLE.replace(b"1 0 0", b"nan 0 0"), "line 4: 'nan'"),
        ("a.off", TRIANGLE.replace(b"1 0 0", b"1,5 0 0"), "line 4: '1,5'"),
        ("a.off", TRIANGLE.replace(b"1 0 0", b"\x0c 0 0"), "line 4"),
        ("a.off", TRIANGLE.replace(b"1 2\n", b"1 3\n"), "uses vertex 3"),
        ("a.off", TRIANGLE.replace(b"1 2\n", b"1 4294967298\n"), "uses vertex 4294967298"),
        ("a.off", TRIANGLE.replace(b"3 1 0", b"3 0 0"), "no faces"),
        ("a.off", TRIANGLE.replace(b"3 1 0", b"3 1000000000 0"), "the limit is"),
        ("a.off", TRIANGLE.replace(b"0 0 1", b"2 0 0"), "any area"),
        ("a.off", b"OFF\n1 1 0\n1 1 1\n3 0 0 0\n", "one place"),
        ("a.ply", PLY.format("ascii", 2, "3 0 1 2\n").encode(), "truncated"),
        ("a.ply", PLY.format("ascii", 1, "3 0 1 7\n").encode(), "uses vertex 7"),
        ("a.ply", PLY.format("binary_little_endian", 10**9, "").encode(), "the limit is"),
        ("a.stl", bytes(80) + (10**9).to_bytes(4, "little") + bytes(50), "no faces"),
        ("a.obj", SQUARE, "no faces"),
        ("a.obj", b"v 0 0 0\nv nan 0 0\nv 0 0 1\nf 1 2 3\n", "line 2: 'nan'"),
        ("a.obj", SQUARE + b"f 1 2 9\n", "line 9 uses vertex 9"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_mesh_gives_its_reason_in_one_line(name, content, reason):
    with pytest.raises(InputError, match=reason) as caught:
        front(content, name)
    assert "\n" not in str(caught.value)


def test_a_missing_library_names_its_packages(monkeypatch):
    monkeypatch.setitem(sys.modules, "open3d", None)
    with pytest.raises(WorkError, match=r"pip install open3d.*libgl1"):
        front(b"0 0 0\n1 1 1\n", "a.xyz")
