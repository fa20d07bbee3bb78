import dataclasses

import cv2
import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.calibration.fitting import Optics
from fewview_data.rigs.calibration.floor_points import solve_camera
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.projection import at_height, coverage, on_floor, project
from fewview_data.rigs.site import open_site
from fewview_render.camera import Camera

GROUND = Ground((0, 8), (0, 8), 0.25)
CAMERA = Camera.looking_at("A", 1280, 720, 900, (-2, -1, 4), (3, 3, 0))
PLACES = [(1, 1), (5, 0.5), (7, 6), (0.5, 5), (3, 2.5), (3.5, 7)]


def clicked(places, camera=CAMERA):
    """Through OpenCV's projection, not ours."""
    rvec = cv2.Rodrigues(camera.rotation)[0]
    world = at_height(np.array(places, float), 0)
    pixels = cv2.projectPoints(world, rvec, camera.translation, camera.K, camera.distortion)[0][:, 0]
    return np.hstack([pixels, places])


def solved(points, **optics):
    return solve_camera("A", Optics(720, 1280, **optics), np.array(points), GROUND)


def misplacement(true, found, ground=GROUND):
    places = ground.centres()[coverage(true, ground)]
    return np.median(np.hypot(*(on_floor(found, project(true, at_height(places, 0))) - places).T))


def test_four_points_give_the_pose_and_the_focal_length():
    camera, notes = solved(clicked(PLACES[:4]))
    assert (camera.distortion, notes) == (None, [])
    np.testing.assert_allclose(camera.K, CAMERA.K, atol=2)
    np.testing.assert_allclose(camera.position, (-2, -1, 4), atol=0.01)
    assert solved(clicked(PLACES[3::-1]))[0] == camera


def test_any_camera_is_recovered():
    rng = np.random.default_rng(0)
    for number in range(20):
        position = [*rng.uniform(-2, 10, 2), rng.uniform(2.5, 9)]
        target = [*(position[:2] if number < 3 else rng.uniform(3, 5, 2)), 0]  # some look straight down
        true = Camera.looking_at("A", 1280, 720, rng.uniform(500, 1600), position, target)
        roll = cv2.Rodrigues(np.array([0, 0, rng.uniform(-np.pi, np.pi)]))[0]
        lens = [-rng.uniform(0, 0.15), 0.02, 0, 0]
        true = Camera("A", 1280, 720, true.K, roll @ true.rotation, roll @ true.translation, lens)
        ground = Ground((-4, 12), (-4, 12), 0.25)
        points = clicked(rng.choice(ground.centres()[coverage(true, ground)], 9, replace=False), true)
        points[:, :2] += rng.normal(0, 0.5, (9, 2))
        assert misplacement(true, solved(points)[0], ground) < 0.04


def test_a_wide_lens_is_found_where_the_points_allow():
    wide = Camera.looking_at("A", 1280, 720, 600, (4, -0.5, 3), (4, 2, 0))
    places = np.random.default_rng(0).uniform(0, 8, (14, 2))
    local = wide.to_camera(at_height(places, 0))
    pixels = cv2.fisheye.distortPoints((local[:, :2] / local[:, 2:])[None], wide.K, np.zeros(4))[0]
    camera, notes = solved(np.hstack([pixels, places]))
    assert (camera.K[0, 0], notes) == (pytest.approx(600, rel=0.02), [])
    np.testing.assert_allclose(project(camera, at_height(places, 0)), pixels, atol=1.5)


def test_known_optics_are_kept_and_pixels_need_not_be_square():
    squeezed = dataclasses.replace(CAMERA, K=CAMERA.K * [[0.5, 1, 1], [1, 1, 1], [1, 1, 1]])
    for optics in ({"pixel_aspect": 2}, {"K": squeezed.K}):
        camera, _ = solved(clicked(PLACES, squeezed), **optics)
        np.testing.assert_allclose(camera.position, CAMERA.position, atol=0.02)


def test_terraces_cameras_come_back_from_six_noisy_points(shared_data):
    rig, rng = open_site(Source.open(shared_data("terrace"))).rig, np.random.default_rng(0)
    ground = dataclasses.replace(rig.ground, cell=0.25)
    for true in rig.cameras:
        points = clicked(rng.choice(ground.centres()[coverage(true, ground)], 6, replace=False), true)
        points[:, :2] += rng.normal(0, 1, (6, 2))
        assert misplacement(true, solve_camera("A", Optics(288, 360), points, ground)[0], ground) < 0.15


def changed(points, row, column, value):
    points = points.copy()
    points[row, column] = value
    return points


POINTS = clicked(PLACES)
MANY = clicked([(x, y) for x in (1, 2.5, 4, 5.5) for y in (1, 2.5, 4, 5.5)])


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (changed(POINTS, 2, 3, 5), r"^point 3 \[.*, 7, 5\] seems mistyped: .* at about \(7\.0\d, 6\.0\d\)$"),
        (changed(POINTS, 1, 2, 500), r"^point 2 \[.*, 500, 0\.5\] seems mistyped"),
        (changed(POINTS, 4, 0, 100), r"^point 5 \[100, .* seems mistyped"),
        (changed(MANY, [5, 9], 2, [4, 2.5]), r"^point 6 .* mistyped.*; point 10 .* mistyped"),
        (changed(POINTS, 0, 1, 5000), r"^point 1 .* outside its 1280×720 picture"),
        (POINTS * (1, 1, 1, -1), "the floor plan is mirrored"),
        (POINTS[:4, [0, 1, 3, 2]], "the floor plan is mirrored"),
        (POINTS * (1, 1, 100, 100), "Are they in metres"),
        (changed(POINTS[:4], [0, 1], slice(2, 4), [PLACES[1], PLACES[0]]), "no camera fits"),
        (POINTS[[0, 1, 2, 2]], "4 or more places on the floor, and has 3"),
        (clicked([(1, 1), (2, 2), (3, 3.01), (5, 5)]), "^its points lie on one line"),
        (clicked([(1, 1), (2, 2), (3, 3), (4, 4), (5, 1)]), "all but one of its points lie on one line"),
    ],
)
def test_what_is_wrong_with_the_points_is_named(points, message):
    with pytest.raises(InputError, match=message):
        solved(points)


def test_points_in_one_corner_are_said_to_leave_the_rest_uncertain():
    assert "leave positions uncertain" in solved(clicked([(1, 1), (1.3, 1), (1.3, 1.3), (1, 1.3)]))[1][-1]


def test_a_view_from_straight_above_is_said_to_hide_its_height():
    above = Camera.looking_at("A", 1280, 720, 600, (4, 4, 7), (4, 4, 0))
    camera, (note,) = solved(clicked(PLACES, above))
    assert "hardly tell how high" in note
    assert misplacement(above, camera) < 0.001
