"""Small files made after public bug reports, each with its right picture."""

from pathlib import Path

import numpy as np
import pytest
import trimesh

from fewview_render.geometry import Mesh
from fewview_render.layouts import Layout, View
from fewview_render.readers import read_geometry
from fewview_render.render import Scene, render_file
from fewview_render.settings import RenderSettings

INPUTS = Path(__file__).with_name("inputs")
ALL_SIDES = Layout("all sides", (View(40, 30), View(220, -30)))


def views(name, backend="raster"):
    settings = RenderSettings(ALL_SIDES, 32, backend)
    rendered = render_file(
        (INPUTS / name).read_bytes(), name, settings, lambda side: (INPUTS / side).read_bytes()
    )
    return np.stack(rendered.images).astype(int)


def box(*bounds):
    return trimesh.creation.box(bounds=np.reshape(bounds, (2, 3)))


@pytest.mark.parametrize(
    ("name", "channel"),
    [
        ("obj-two-sided/twosided_a.obj", 0),
        ("obj-colour-lost/partial_uv.obj", 0),
        ("obj-colour-lost/vcol255.obj", 0),
        ("glb-spec-gloss/specgloss_red.glb", 0),
        ("glb-texture-coordinates/tex_transform_blue.glb", 2),
        ("glb-texture-coordinates/tex_uv1_blue.glb", 2),
    ],
)
def test_every_side_of_a_cube_has_its_colour(backend, name, channel):
    inside = views(name, backend)[:, 9:23, 9:23].reshape(-1, 3)
    assert (inside[:, channel] > 3 * np.delete(inside, channel, axis=1).max(axis=1)).all()


TWO_CUBES = box(0, 0, 0, 1, 1, 1) + box(0, 0, 1.5, 0.5, 0.5, 2)
SQUARE = trimesh.Trimesh([[0, 1.5, 0], [1, 1.5, 0], [1, 2.5, 0], [0, 2.5, 0]], [[0, 1, 2], [0, 2, 3]])
PYRAMID = trimesh.convex.convex_hull([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0.5, 0.5, 1]])
SHAPES = {
    "obj-relative-indices/absolute.obj": TWO_CUBES,
    "obj-relative-indices/relative.obj": TWO_CUBES,
    "ply-binary-mixed-polygons/pyramid_ascii.ply": PYRAMID,
    "ply-binary-mixed-polygons/pyramid_binary.ply": PYRAMID,
    "glb-skinned/skinned_upright.glb": box(0, 0, 0, 1, 4, 1),
    "glb-skinned/unskinned_upright.glb": box(0, 0, 0, 1, 4, 1),
    "glb-geometry-lost/cube_and_fan.glb": box(0, 0, 0, 1, 1, 1) + SQUARE,
    "glb-geometry-lost/sparse_tall.glb": box(0, 0, 0, 1, 3, 1),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_shape_is_whole_and_upright(name):
    truth = Mesh(SHAPES[name].vertices, SHAPES[name].faces, up="z" if name.endswith("ply") else "y")
    assert np.abs(views(name) - Scene(truth, "", RenderSettings(ALL_SIDES, 32)).render().images).max() <= 1


def test_seven_columns_are_a_red_ball():
    cloud = read_geometry(
        (INPUTS / "xyz-seven-columns/intensity_rgb.xyz").read_bytes(), "a.xyz", RenderSettings()
    )
    assert np.linalg.norm(cloud.vertices, axis=1) == pytest.approx(1, abs=0.001)
    assert (cloud.colours == [220, 20, 20]).all()
