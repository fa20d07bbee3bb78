import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_render import codec
from fewview_render.camera import Camera
from fewview_render.layouts import load_layout
from fewview_render.settings import RenderSettings


def layout_from(tmp_path, text):
    (tmp_path / "mine.yaml").write_text(text)
    return load_layout(tmp_path / "mine.yaml")


@pytest.mark.parametrize("distortion", [None, [-0.2, 0.05, 0.001, 0.002, 0.01]])
def test_projection_agrees_with_opencv(distortion):
    K, rvec, tvec = (
        np.array([[500.0, 0, 320], [0, 510, 240], [0, 0, 1]]),
        np.array([0.3, -0.2, 0.1]),
        [0, 1, 9.0],
    )
    camera = Camera("door", 640, 480, K, cv2.Rodrigues(rvec)[0], tvec, distortion)
    points = np.random.default_rng(0).normal(size=(20, 3))
    expected, _ = cv2.projectPoints(points, rvec, np.array(tvec), K, camera.distortion)
    assert camera.project(points) == pytest.approx(expected[:, 0])
    assert Camera.from_json(json.loads(json.dumps(camera.to_json()))) == camera


def test_the_ring_starts_at_minus_y_and_turns_toward_x():
    cameras = RenderSettings(size=100).cameras()
    assert cameras[0].position == pytest.approx([0, -6 * np.sqrt(3), 6])
    assert cameras[3].position == pytest.approx([6 * np.sqrt(3), 0, 6])
    assert cameras[0].project([[0, 0, 0], [1, 0, 0]]) == pytest.approx(np.array([[49.5, 49.5], [99.5, 49.5]]))
    level = Camera.looking_at("3", 100, 100, 600, cameras[3].position, [0, 0, 0])
    assert level.rotation == pytest.approx(cameras[3].rotation, abs=1e-9)


def test_a_layout_file_may_look_straight_down_and_roll(tmp_path):
    text = "views:\n- direction: [0, 0, 2]\n- {azimuth: 0, elevation: 0, roll: 90}\n- direction: [1, 0, 0]"
    settings = RenderSettings(layout_from(tmp_path, text), size=100)
    above, rolled, side = settings.cameras()
    assert above.project([1, 1, 0]) == pytest.approx([99.5, -0.5])
    assert rolled.project([0, 0, 1]) == pytest.approx([-0.5, 49.5])
    assert side.position == pytest.approx([12, 0, 0])
    assert RenderSettings.from_json(json.loads(json.dumps(settings.to_json()))) == settings


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "expected one key"),
        ("views: []", "expected one key"),
        ("views: [{azimut: 0, elevation: 0}]", "Did you mean 'azimuth'"),
        ("views: [{azimuth: 0}]", "view 0: give either"),
        ("views: [{azimuth: 0, elevation: 120}]", "outside -90 to 90"),
        ("views: [{azimuth: .nan, elevation: 0}]", "not a number"),
        ("views: [{direction: [0, 0, 0]}]", "no length"),
        ("views: [" + "{direction: [1, 0, 0]}," * 257 + "]", "limit is 256"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_layout_names_the_file_and_the_cause(tmp_path, text, reason):
    with pytest.raises(InputError, match=f"mine.yaml.*{reason}"):
        layout_from(tmp_path, text)


def test_wrong_settings_suggest_the_right_ones():
    with pytest.raises(InputError, match="Did you mean 'ring12'"):
        load_layout("ring")
    with pytest.raises(InputError, match="Did you mean 'random-yaw'"):
        RenderSettings(pose="random_yaw")
    with pytest.raises(InputError, match="size"):
        RenderSettings(size=0)


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 3)])
def test_encoded_images_are_read_alike_by_pillow(shape, tmp_path):
    from PIL import Image

    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    (tmp_path / "a.png").write_bytes(codec.encode_image(image))
    assert np.array_equal(Image.open(tmp_path / "a.png"), image)
    assert np.array_equal(codec.decode_image(codec.encode_image(image)), image)


def test_depth_keeps_thousandths_and_refuses_what_would_wrap():
    decoded = codec.decode_depth(codec.encode_depth(np.array([[0, 11.2344, 14.9996]])))
    assert decoded[0] == pytest.approx([0, 11.234, 15])
    with pytest.raises(ValueError, match="depth"):
        codec.encode_depth(np.array([[70.0]]))


def test_reading_a_store_needs_no_renderer():
    script = (
        "import sys, fewview_render.settings, fewview_render.codec;"
        "print(*{'numba', 'trimesh', 'open3d', 'pyrender'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
