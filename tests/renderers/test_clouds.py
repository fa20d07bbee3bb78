import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewview_base.errors import InputError
from fewview_render.geometry import PointCloud
from fewview_render.layouts import Layout, View
from fewview_render.readers import read_geometry
from fewview_render.readers.scanobjectnn import CLASSES
from fewview_render.render import Scene, render_file
from fewview_render.settings import RenderSettings

pytestmark = pytest.mark.usefixtures("open3d")
SIDES = RenderSettings(Layout("sides", (View(0, 0), View(180, 0))), size=64)
PCD = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH {0}\nHEIGHT 1\nPOINTS {0}\nDATA {1}\n{2}"


def sphere(count):
    points = np.random.default_rng(0).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def scan(table):
    return np.array([len(table), *np.ravel(table)], "<f4").tobytes()


@pytest.mark.parametrize("count", [1024, 20_000])
def test_a_sampled_sphere_is_drawn_closed_shaded_and_at_its_depth(count):
    scene = Scene(PointCloud(sphere(count) * 30 + 5e6), "ball", SIDES)
    image, depth, camera = scene.image(0), scene.depth(0), scene.cameras[0]
    assert (image[14:50, 14:50] < 240).mean() > 0.99
    assert (image[[0, -1]] == 255).all() and (image[:, [0, -1]] == 255).all()
    points = camera.back_project(depth) / scene.placement.scale / 30
    assert np.median(np.abs(np.linalg.norm(points, axis=1) - 1)) < 0.01
    lambert = 255 * (0.3 + 0.6 * np.abs(points[:, 1]))
    assert np.median(np.abs(image[depth > 0] - lambert)) < 10


def test_repeated_points_do_not_shrink_the_discs():
    once, padded = (Scene(PointCloud(sphere(500).repeat(times, axis=0)), "", SIDES) for times in (1, 12))
    assert np.array_equal(once.image(0), padded.image(0))


@pytest.mark.parametrize("name", ["a.npy", "a.xyz", "a.ply", "text.ply", "a.pcd", "text.pcd", "packed.pcd"])
def test_each_format_shows_the_colour_of_the_near_side(open3d, tmp_path, name):
    points = sphere(3000)
    colours = np.where(points[:, 1:2] < 0, [1.0, 0, 0], [0, 0, 1.0])
    file = tmp_path / name
    if name == "a.npy":
        np.save(file, np.hstack([points, points, colours]))
    elif name == "a.xyz":
        np.savetxt(file, np.hstack([points, 255 * colours]))
    else:
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        cloud.colors, cloud.normals = map(open3d.utility.Vector3dVector, (colours, points))
        open3d.io.write_point_cloud(str(file), cloud, write_ascii="text" in name, compressed="packed" in name)
    near, far = render_file(file.read_bytes(), name, SIDES).images
    assert np.median(near[28:36, 28:36], axis=(0, 1)) == pytest.approx([228, 0, 0], abs=4)
    assert np.median(far[28:36, 28:36], axis=(0, 1)) == pytest.approx([0, 0, 228], abs=4)


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 3\n4 5 -6.25",
        "Scan 7\r\nX,Y,Z\r\n1.5,2,3\r\n\r\n4,5,-6.25\r\n,,\r\n",
        "2\n1.5, 2, 3\n4, 5, -6.25\n",
        "x;y;z\n1,5;2;3\n4;5;-6,25\n",
        "1,5\t2\t3\n4\t5\t-6,25\n",
        '"x","y","z"\n"1.5","2","3"\n"4","5","-6.25"\n',
    ],
)
def test_xyz_as_spreadsheets_save_it(text):
    assert read_geometry(text.encode(), "a.xyz", SIDES).vertices.tolist() == [[1.5, 2, 3], [4, 5, -6.25]]


def test_a_scan_loses_its_background_and_stands_on_y():
    wall, chair, neighbour = ([label, 9, 0, 0, 1, 0, 255, 128, 0, 4, label] for label in (1, 5, 7))
    content = scan([wall] * 5 + [chair] * 3 + [neighbour] * 2)
    cloud = read_geometry(content, "005_00020.bin", SIDES)
    assert (cloud.vertices.tolist(), cloud.colours[0].tolist(), cloud.up) == (
        [[5, 9, 0]] * 3,
        [255, 128, 0],
        "y",
    )
    assert len(read_geometry(content, "a.bin", RenderSettings(background_points=True)).vertices) == 10


def test_class_names_are_the_published_ones(shared_data):
    assert tuple((shared_data("scanobjectnn-lists") / "shape_names_ext.txt").read_text().split()) == CLASSES


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 44), st.floats(width=32)), max_size=6),
    st.sampled_from([0, 0, 0, 3, 44]),
)
def test_a_damaged_scan_renders_or_gives_one_line(edits, cut):
    values = np.array([4, *np.hstack([sphere(4), sphere(4), np.full((4, 5), 9)]).ravel()], "<f4")
    for place, value in edits:
        values[place] = value
    try:
        assert render_file(values.tobytes()[: 180 - cut], "a.bin", SIDES).images[0].min() < 255
    except InputError as error:
        assert len(str(error).splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.npy", npy(np.ones((1, 3))), "one place"),
        ("a.npy", npy(np.ones((0, 3))), "no points"),
        ("a.npy", npy(np.ones((3, 1024))), "1024 numbers a point"),
        ("a.npy", npy(np.ones((2, 8, 3))), "a row per point"),
        ("a.npy", npy(np.array([[0, 0, 0], [1, np.nan, 0]])), "point 1 .* NaN"),
        ("a.npy", npy(np.array([{}])), "not a readable array"),
        ("a.npy", npy(sphere(9))[:-9], "not a readable array"),
        (
            "a.npy",
            npy(sphere(9)).replace(b"(9, 3), }          ", b"(99999999999, 3), }"),
            "not a readable array",
        ),
        ("a.xyz", b"0 0 0\n1 1\n", "point 1 has 2 numbers"),
        ("a.xyz", b"nan nan nan\n0 0 0\n1 1 1\n", "line 1: 'nan'"),
        ("a.xyz", b"x,y,z\nN/A,0,0\n0,0,0\n1,1,1\n", "line 2: 'N/A'"),
        ("a.xyz", b"x,y,z\n,0,0\n0,0,0\n1,1,1\n", "line 2: 'empty'"),
        ("a.xyz", b"id,x,y,z\n1,0,0,0,5,5\n", "names 4 columns, but its points have 6"),
        ("a.xyz", b"hello\n", "no line"),
        ("a.bin", scan(np.ones((3, 11)))[:-44], "truncated"),
        ("a.bin", np.array([1e9, *range(11)], "<f4").tobytes(), "truncated"),
        ("a.pcd", PCD.format(10**9, "binary", "").encode(), "the limit is"),
        ("a.pcd", PCD.format(3, "ascii", "0 0 0\n1 1 1\n").encode(), "truncated"),
        ("a.pcd", PCD.format(3, "binary", "a" * 30).encode(), "truncated"),
        ("a.pcd", PCD.format(3, "binary_compressed", "zzzzzzzz").encode(), "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_cloud_gives_its_reason_and_prints_nothing(capfd, name, content, reason):
    with pytest.raises(InputError, match=reason):
        render_file(content, name, SIDES)
    assert capfd.readouterr().out == ""
