import json
import shutil

import cv2
import numpy as np
import pytest
import yaml

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.annotations.people import read_annotations
from fewview_data.rigs.labels import stored_people
from fewview_data.rigs.prepare import coverage_file, rig_job
from fewview_data.rigs.rig import Person
from fewview_data.rigs.site import open_site
from fewview_data.store import Store
from fewview_render.codec import decode_image

# Both cameras hang 4 m over (2, 2) and look straight down; B has twice A's pixels.
POSE = {"rvec": [np.pi, 0, 0], "tvec": [-2, 2, 4]}
RIG = {
    "ground": {"x": [0, 8], "y": [0, 4], "cell": 0.5},
    "cameras": {
        "A": {"K": [[32, 0, 15.5], [0, 32, 15.5], [0, 0, 1]], **POSE},
        "B": {"K": [[64, 0, 31.5], [0, 64, 31.5], [0, 0, 1]], **POSE},
    },
}
PEOPLE = "frame,person,x,y\n2,ann,2.5,2\n10,bo,1,3\n"
BOXES = "frame,person,camera,xmin,ymin,xmax,ymax\n2,ann,A,17.5,1.5,21.5,16.5\n2,ann,B,35.5,1.5,43.5,31.5\n"


def people_of(folder):
    return read_annotations(open_site(Source.open(folder))).people


def write_image(path, side, shade=90):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.full((side, side, 3), (shade, 0, 200), np.uint8))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "rig"
    for name in ("0002", "9", "10"):
        write_image(folder / "A" / f"{name}.png", 32)
    for name in ("2", "10"):
        write_image(folder / "B" / f"{name}.JPG", 64)
    (folder / "rig.yaml").write_text(yaml.safe_dump(RIG))
    (folder / "people.csv").write_text(PEOPLE)
    (folder / "boxes.csv").write_text(BOXES)
    return folder


def test_a_rig_is_stored_inspected_and_kept_up_to_date(cli, folder, tmp_path):
    def prepare():
        return cli("prepare", folder, tmp_path / "store", "--size", 16, "--json")

    assert "Camera B has no image in 1 frames" in prepare().stderr
    store = Store.open(tmp_path / "store")
    assert store.names == ["2", "9", "10"]
    assert store.split("test").tolist() == [2]
    assert store.available.tolist() == [[True, True], [True, False], [True, True]]
    for image in store.images([0, 0], [0, 1]):
        np.testing.assert_allclose(image, np.full((16, 16, 3), (200, 0, 90)), atol=3)
    ann = Person("ann", 2.5, 2, {0: (8.5, 0.5, 10.5, 8), 1: (8.5, 0, 10.5, 7.5)})
    assert stored_people(store) == [[ann], [], [Person("bo", 1, 3)]]
    assert (decode_image(store.file(coverage_file(1))) > 0).tolist() == [[True] * 8 + [False] * 8] * 8

    summary = cli("inspect", store.location, "--json", "--picture", tmp_path / "overlay.png").json()
    assert (summary["people"], summary["reprojection_px"]) == (2, {"A": 1, "B": 0})
    # The first view is drawn 20 times its size, with a red dot where ann stands.
    assert cv2.imread(str(tmp_path / "overlay.png"))[320, 400].tolist() == [48, 59, 255]

    (folder / "people.csv").write_text(PEOPLE.replace("1,3", "1,2"))
    write_image(folder / "A" / "11.png", 48)
    (folder / "A" / "12.png").write_bytes((folder / "A" / "9.png").read_bytes()[:-30])
    result = prepare()
    assert (result.exit_code, result.json()["written"], result.json()["reused"]) == (1, 1, 2)
    assert [failure["path"][-8:] for failure in result.json()["failed"]] == ["A/11.png", "A/12.png"]


def test_a_jpeg_that_was_cut_short_fails_its_frame(folder):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    (folder / "B" / "10.JPG").write_bytes(cv2.imencode(".jpg", noise)[1].tobytes()[:2000])
    job = rig_job(Source.open(folder), None, None)
    with pytest.raises(InputError, match=r"B/10\.JPG"):
        job.make(job.items[-1])


def test_footage_without_labels_has_no_people_rather_than_nobody(folder):
    (folder / "people.csv").unlink()
    (folder / "boxes.csv").unlink()
    job = rig_job(Source.open(folder), None, None)
    assert job.manifest.size == (64, 64)
    assert [item.columns["people"] for item in job.items] == [None] * 3


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFrame;Person;X;Y;\r\n2;ann;2,5;2;\r\n;;;;\r\n10;bo;1;3;\r\n",
        'Survey of the hall\n\nY\tnote\tx\tperson\tframe\n2\t"a\tb"\t2.5\tann\t2.0\n3\t\t1\tbo\t010\n',
        'sep=,\n"frame", "person", "x", "y"\n2, ann, 2.50E+00, 2\n\n10, bo , +1, 3',
    ],
)
def test_a_spreadsheets_table_reads_like_a_plain_one(folder, text):
    plain = people_of(folder)
    (folder / "people.csv").write_bytes(text.encode())
    assert people_of(folder) == plain


def test_a_numbered_person_is_the_same_with_a_decimal_point(folder):
    (folder / "people.csv").write_text(PEOPLE.replace("ann", "7.0"))
    (folder / "boxes.csv").write_text(BOXES.replace("ann", "7"))
    (person,) = people_of(folder)[2]
    assert (person.name, list(person.boxes)) == ("7", [0, 1])


def with_camera(**changes):
    return yaml.safe_dump(RIG | {"cameras": RIG["cameras"] | {"B": RIG["cameras"]["B"] | changes}})


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("people.csv", PEOPLE + "9,cy,1,5,2,5\n", "people.csv, line 4: more values"),
        ("people.csv", PEOPLE + "9,cy,,2\n", "line 4: x is empty"),
        ("people.csv", PEOPLE + "1.000,cy,1,2\n", "line 4: frame is '1.000'"),
        ("people.csv", PEOPLE + "9,cy,nan,2\n", "line 4: x is 'nan'"),
        ("people.csv", PEOPLE + "2,ann,1,2\n", "'ann' is in frame 2 twice"),
        ("people.csv", "frame,person,x,y\n", "people.csv: no rows"),
        ("people.csv", "frame,id,x,y\n", "no header that names each of frame, person, x, y"),
        ("boxes.csv", BOXES + "10,bo,C9,0,0,1,1\n", "boxes.csv, line 4: unknown camera 'C9'"),
        ("boxes.csv", BOXES + "9,bo,A,0,0,1,1\n", "no person 'bo' in frame 9"),
        ("boxes.csv", BOXES + "10,bo,A,20,20,4,9\n", "not its width and height"),
        ("C/2.png", "", "no calibration for camera 'C'"),
        ("A/2.jpg", "", "the same frame as"),
        ("A/first.jpg", "", "named by its frame number"),
        ("rig.yaml", with_camera(rvec=[0, 0, 0], tvec=[-2, -2, -4]), "behind it at negative depths"),
        ("rig.yaml", with_camera(tvec=[-50, 2, 4]), "camera B sees none of the ground"),
        ("rig.yaml", with_camera(tvec=None), "camera B: it has no tvec"),
        ("rig.yaml", with_camera(distorsion=[0] * 5), "Did you mean 'distortion'"),
        ("rig.yaml", with_camera(K=[[64, 0, 0], [0, 64, 0], [32, 32, 1]]), "cameras.B: K must be"),
        ("rig.yaml", yaml.safe_dump(RIG | {"ground": {"x": [0, 800], "y": [0, 400]}}), "Is it in metres"),
        ("rig.yaml", None, "the calibration is missing"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(cli, folder, tmp_path, file, text, message):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).unlink() if text is None else (folder / file).write_text(text)
    result = cli("prepare", folder, tmp_path / "store")
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "store").exists()


def test_wildtrack_is_read_as_published(shared_data, tmp_path):
    shutil.copytree(shared_data("calibrated") / "Wildtrack" / "calibrations", tmp_path / "calibrations")
    picture = cv2.imencode(".png", np.zeros((1080, 1920), np.uint8))[1].tobytes()
    for camera in range(1, 8):
        (tmp_path / "Image_subsets" / f"C{camera}").mkdir(parents=True)
        for frame in (5, 10):
            (tmp_path / "Image_subsets" / f"C{camera}" / f"{frame:08}.png").write_bytes(picture)
    views = [
        {"viewNum": 0, "xmin": -1, "ymin": -1, "xmax": -1, "ymax": -1},
        {"viewNum": 3, "xmin": -1, "ymin": 2, "xmax": 29, "ymax": 1100},
    ]
    (tmp_path / "annotations_positions").mkdir()
    (tmp_path / "annotations_positions" / "00000005.json").write_text(
        json.dumps([{"personID": 7, "positionID": 480 * 400 + 200, "views": views}])
    )
    assert [item.name for item in rig_job(Source.open(tmp_path), None, None).items] == ["5"]
    assert people_of(tmp_path) == {5: [Person("7", 2, 1, {3: (-1, 2, 29, 1100)})]}
    assert rig_job(Source.open(tmp_path), None, None).manifest.size == (720, 1280)

    (tmp_path / "calibrations" / "extrinsic" / "extr_IDIAP2.xml").unlink()
    with pytest.raises(InputError, match=r"extr_IDIAP2\.xml: this calibration file is missing"):
        open_site(Source.open(tmp_path))
