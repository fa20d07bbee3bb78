import dataclasses

import cv2
import numpy as np
import pytest
import yaml

from fewview_data.files.source import Source
from fewview_data.rigs.annotations.people import read_annotations
from fewview_data.rigs.checks import find_problems, foot_errors
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.labels import boxes_in, positions
from fewview_data.rigs.projection import at_height, coverage, in_frame, project, resized, stretch
from fewview_data.rigs.published import find_layout, read_people, read_rig
from fewview_data.rigs.site import open_site
from fewview_render.camera import Camera


def everyone(frames):
    return [person for people in frames.values() for person in people]


@pytest.fixture(scope="module")
def terrace(shared_data):
    return open_site(Source.open(shared_data("terrace")))


def test_projection_agrees_with_opencv_on_the_files_own_numbers(shared_data, terrace):
    written = yaml.safe_load((shared_data("terrace") / "rig.yaml").read_text())["cameras"]
    points = np.random.default_rng(0).uniform((-0.5, -1.5, 0), (7, 9.5, 2), (500, 3))
    for camera in terrace.rig.cameras:
        arguments = (np.array(written[camera.name][key]) for key in ("rvec", "tvec", "K", "distortion"))
        expected = cv2.projectPoints(points, *arguments)[0][:, 0]
        pixels = project(camera, points)
        seen = in_frame(camera, pixels)
        assert seen.sum() > 200
        np.testing.assert_allclose(pixels[seen], expected[seen], atol=1e-6)


def test_points_behind_the_camera_or_past_the_fold_of_its_lens_are_masked():
    camera = Camera(
        "lens", 100, 100, [[100, 0, 50], [0, 100, 50], [0, 0, 1]], np.eye(3), [0, 0, 0], [-0.25, 0, 0, 0]
    )
    # r (1 − r² / 4) is back at the middle of the image for r = 2.
    points = np.array([[0.1, 0, 1], [2, 0, 1], [0.1, 0, -1]])
    assert in_frame(camera, camera.project(points)).all()
    assert in_frame(camera, project(camera, points)).tolist() == [True, False, False]


def test_a_camera_that_looks_down_covers_its_footprint():
    camera = Camera.looking_at("above", 200, 100, 100, (3, 3, 2), (3, 3, 0))
    expected = np.zeros((6, 8), bool)
    expected[2:4, 1:5] = True
    assert (coverage(camera, Ground((0, 8), (0, 6), 1)) == expected).all()


def test_a_resized_camera_follows_its_image():
    camera = Camera.looking_at("above", 120, 80, 100, (0, 0, 1), (0, 0, 0))
    image = np.zeros((80, 120), np.uint8)
    image[20:24, 90:96] = 255
    middle = np.array([[(92.5 - 59.5) / 100, (39.5 - 21.5) / 100, 0]])
    rows, columns = np.nonzero(stretch(image, (40, 40)))
    np.testing.assert_allclose(project(resized(camera, 40, 40), middle)[0], (columns.mean(), rows.mean()))


def test_wildtracks_people_stand_in_their_boxes(shared_data):
    source = Source.open(shared_data("calibrated") / "Wildtrack")
    rig = read_rig(source, find_layout(source), [(1080, 1920)] * 7, None)
    frames = read_people(source, rig)
    assert (len(frames), len(everyone(frames))) == (400, 9518)
    errors = foot_errors(rig, everyone(frames))
    assert len(errors) == 7
    assert all(2 <= round(error) <= 16 for error in errors.values())
    assert find_problems(rig, everyone(frames)) == []

    truth = np.loadtxt(shared_data("calibrated") / "moda" / "gt-demo.txt")
    np.testing.assert_allclose(
        rig.ground.to_field_units(positions(everyone(frames))), truth[:, 1:], atol=1e-6
    )


def test_multiviewx_becomes_a_right_handed_world_with_heads_above_feet(shared_data):
    site = open_site(Source.open(shared_data("calibrated") / "MultiviewX"))
    people = everyone(read_annotations(site).people)
    assert find_problems(site.rig, people) == []
    for number, camera in enumerate(site.rig.cameras):
        assert np.linalg.det(camera.rotation) == pytest.approx(1)
        standing, boxes = boxes_in(people, number)
        assert np.median(np.abs(project(camera, at_height(standing, 1.8))[:, 1] - boxes[:, 1])) < 3
    # The first person's positionID is 569316.
    np.testing.assert_allclose(site.rig.ground.to_field_units(positions(people[:1])), [[316, 569]])


def test_a_calibration_for_another_resolution_is_named(terrace):
    doubled = [dataclasses.replace(camera, width=720, height=576) for camera in terrace.rig.cameras]
    problems = find_problems(dataclasses.replace(terrace.rig, cameras=doubled), [])
    assert sum("another resolution" in problem for problem in problems) == 4


@pytest.mark.parametrize(
    ("slip", "hint"),
    [(lambda x, y: (y, x), "x and y were swapped"), (lambda x, y: (100 * x, 100 * y), "divided by 100.")],
)
def test_a_slip_in_the_labels_is_named(terrace, slip, hint):
    people = everyone(read_annotations(terrace).people)
    assert find_problems(terrace.rig, people) == []
    slipped = [
        dataclasses.replace(each, **dict(zip("xy", slip(each.x, each.y), strict=True))) for each in people
    ]
    assert sum(hint in problem for problem in find_problems(terrace.rig, slipped)) == 4
