import cv2
import numpy as np
import pytest
import yaml
from scipy.spatial.transform import Rotation

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.projection import project
from fewview_data.rigs.site import open_site

K = np.array([[60, 0, 31.5], [0, 62, 23], [0, 0, 1.0]])
LENS, RVEC, TVEC = np.array([-0.1, 0.02, 0.001, 0.002]), np.array([2.0, 0.2, -0.1]), np.array([-2.0, 1, 5])
R = cv2.Rodrigues(RVEC)[0]
WORLD = np.array([[1, 1, 0], [3, 0.5, 0], [3.5, 3, 0], [0.5, 3, 0], [2, 2, 1.7]])
PIXELS = cv2.projectPoints(WORLD, RVEC, TVEC, K, LENS)[0][:, 0]
TYPED = {"K": K.tolist(), "distortion": LENS.tolist(), "tvec": TVEC.tolist()}


@pytest.fixture
def seen(tmp_path):
    """Where the camera of a rig.yaml with this entry sees `WORLD`."""
    (tmp_path / "door").mkdir()
    cv2.imwrite(str(tmp_path / "door" / "frame_0001.jpg"), np.zeros((48, 64), np.uint8))

    def read(entry, **rest):
        rig = {"ground": {"x": [0, 4], "y": [0, 4]}, "cameras": {"door": entry}} | rest
        (tmp_path / "rig.yaml").write_text(yaml.safe_dump(rig))
        return project(open_site(Source.open(tmp_path)).rig.cameras[0], WORLD)

    return read


def save(path, flags=0, **nodes):
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE | flags)
    for name, value in nodes.items():
        storage.write(name, value)
    storage.release()


@pytest.mark.parametrize("key", ["R", "r", "rvec"])
def test_a_rotation_matrix_stands_for_rvec(seen, key):
    np.testing.assert_allclose(seen(TYPED | {key: R.round(4).tolist()}), PIXELS, atol=0.02)
    with pytest.raises(InputError, match="R is no rotation"):
        seen(TYPED | {key: (-R).tolist()})


def test_a_pose_that_is_mirrored_in_the_floor_stands_upright_again(seen):
    twin = TYPED | {"R": (R * (-1, -1, 1)).tolist(), "tvec": (-TVEC).tolist()}
    np.testing.assert_allclose(seen(twin, negative_depths=True), PIXELS)


@pytest.mark.parametrize("flags", [0, cv2.FILE_STORAGE_BASE64])
@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_what_opencv_writes_is_read(seen, tmp_path, suffix, flags):
    twice = K * [[2], [2], [1]] + [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    lens, pose = f"lens.{suffix}", f"pose.{suffix}"
    save(tmp_path / lens, flags, cameraMatrix=twice, distCoeffs=LENS, image_width=128, image_height=96)
    save(tmp_path / pose, flags, R=R, T=TVEC)
    np.testing.assert_allclose(seen({"opencv": [lens, pose]}), PIXELS)
    points = np.hstack([PIXELS, WORLD[:, :2]])[:4].tolist()
    np.testing.assert_allclose(seen({"opencv": lens, "points": points}), PIXELS, atol=0.01)


ROS = f"""image_width: 64
image_height: 48
camera_matrix:
  rows: 3
  cols: 3
  data: {K.ravel().tolist()}
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 4
  data: {LENS.tolist()}
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROS, None),
        (ROS.replace("plumb_bob", "equidistant"), "fisheye model is not read"),
        (ROS.replace("48", "36"), "calibrated at 64×36, and its 64×48 pictures have another shape"),
        (ROS.replace("60.0", "sixty"), "something other than numbers"),
        (ROS[:80], "not an OpenCV calibration file"),
        ("", "lens.yaml: "),
        ("name: door", "holds no camera_matrix"),
        ("K: " + "[" * 5000, "passes the limit"),
    ],
    ids=range(8),
)
def test_a_file_from_ros_is_read_or_its_fault_named(seen, tmp_path, text, message):
    (tmp_path / "lens.yaml").write_text(text)
    entry = {"opencv": "lens.yaml", "rvec": RVEC.tolist(), "tvec": TVEC.tolist()}
    if message:
        with pytest.raises(InputError, match=message):
            seen(entry)
    else:
        np.testing.assert_allclose(seen(entry), PIXELS)


@pytest.mark.parametrize("seed", range(4))
def test_a_colmap_model_is_brought_onto_the_floor(seen, tmp_path, seed):
    # The model's world is ours, turned, moved, and in units of 2.5 m.
    turn, shift = Rotation.random(random_state=seed), np.array([3, -1, 2])
    pose = Rotation.from_matrix(R) * turn.inv()
    x, y, z, w = pose.as_quat()
    line = " ".join(map(str, [w, x, y, z, *(TVEC / 2.5 - pose.apply(shift))]))
    (tmp_path / "sparse").mkdir()
    cameras = tmp_path / "sparse" / "cameras.txt"
    cameras.write_text("# Camera list\n7 OPENCV 64 48 60 62 32 23.5 -0.1 0.02 0.001 0.002\n")
    (tmp_path / "sparse" / "images.txt").write_text(
        f"# Image list\n1 1 0 0 0 0 0 0 7 other one.jpg\n\n2 {line} 7 door/0001.jpg\n{'1.5 2.5 -1 ' * 4}\n"
    )
    floor = turn.apply(np.array([[0, 0, 0], [3, 0, 0], [1, (-1) ** seed, 0]]) / 2.5) + shift
    colmap = {"model": "sparse", "scale": 2.5, "floor": floor.tolist()}
    np.testing.assert_allclose(seen(None, colmap=colmap), PIXELS)

    with pytest.raises(InputError, match=r"no images called hall\.jpg.*other one\.jpg"):
        seen({"image": "hall.jpg"}, colmap=colmap)
    cameras.write_text("7 OPENCV_FISHEYE 64 48 60 62 32 23.5 0 0 0 0")
    with pytest.raises(InputError, match="line 1: the camera model OPENCV_FISHEYE is not read"):
        seen(None, colmap=colmap)
