import cv2
import numpy as np
import pandas as pd
import pytest

from fewview.config.loading import load_recipe
from fewview.modeling import person_detector
from fewview.report.presenter import Presenter
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run
from fewview_data.fill import chunks
from fewview_data.labelling.detections import Detector, frames_to_label
from fewview_data.labelling.overlap import overlaps
from fewview_data.rigs.annotations.people import read_annotations
from fewview_data.store import Store

LABELS = ("people.csv", "boxes.csv", "labels.yaml")


def write_boxes(yard, file):
    rows = [
        (frame, camera.name, *box[:4])
        for frame, cameras in yard.boxes().items()
        for camera, found in zip(yard.cameras, cameras, strict=True)
        for box in found
    ]
    pd.DataFrame(rows, columns=["frame", "camera", "xmin", "ymin", "xmax", "ymax"]).to_csv(file, index=False)
    return file


def test_own_boxes_become_labels_that_prepare_takes_as_model_labelled(cli, yard, tmp_path):
    mine = write_boxes(yard, tmp_path / "mine.csv")
    found = cli("label", yard.folder, "--boxes", mine, "--every", 2, "--json").json()
    assert (found["frames"], found["people"]) == (12, 36)
    annotations = read_annotations(yard.site)
    assert list(annotations.people) == [*range(0, 24, 2)] and max(yard.errors(annotations.people)) < 0.1
    assert cli("prepare", yard.folder, tmp_path / "store").exit_code == 0
    store = Store.open(tmp_path / "store")
    assert (len(store), store.manifest.label_model) == (12, "the boxes in mine.csv")
    assert "model-labelled, by the boxes in mine.csv" in cli("inspect", tmp_path / "store").stdout

    keys = {"backbone": "test_resnet", "pretrained": False, "stages": ["task"], "epochs": 1, "studies": []}
    keys |= {"detect.cell": 0.5, "detect.person_px": 16, "views": 2, "examples": 0, "validations": 1}
    run = train_here(plan_run(load_recipe("detect", keys), store.location, tmp_path / "run"))
    assert run.evaluation()["label_model"] == "the boxes in mine.csv"
    assert "not with the truth" in Presenter().run_summary(run.evaluation(), list("ABC"))[0]

    for name in LABELS[:2]:
        (yard.folder / name).unlink()
    assert cli("label", yard.folder, "--boxes", mine, "--json").json()["frames"] == 24


@pytest.mark.parametrize("name", [*LABELS, "People.CSV"])
def test_labels_are_never_overwritten(cli, yard, tmp_path, name):
    (yard.folder / name).write_text("frames: 1-5")
    mine = write_boxes(yard, tmp_path / "mine.csv")
    refused = cli("label", yard.folder, "--boxes", mine)
    assert refused.exit_code == 2 and f"already has {name}" in refused.stderr
    assert [file.read_text() for file in yard.folder.glob("*.*") if file.name != "rig.yaml"] == [
        "frames: 1-5"
    ]


class Killed(BaseException):
    pass


def test_a_stopped_run_goes_on_and_a_damaged_image_stays_unlabelled(cli, yard, monkeypatch):
    seen = []

    def find_walkers(image):
        if len(seen) == 20:
            seen.append(None)
            raise Killed
        seen.append(image.shape)
        marked = (np.abs(image[..., 0].astype(int) - 100) > 60).astype(np.uint8)
        marked = cv2.morphologyEx(marked, cv2.MORPH_CLOSE, np.ones((5, 1)))
        left, top, width, height, _ = cv2.connectedComponentsWithStats(marked)[2][1:].T
        return np.column_stack([left, top, left + width, top + height, np.ones(len(left))])

    def in_process(maker, items, *_):
        return (maker(chunks.Chunk(items[start : start + 2])) for start in range(0, len(items), 2))

    monkeypatch.setattr(
        "fewview.cli.label.pretrained_detector", lambda *_: Detector("blobs", find_walkers, 50_000)
    )
    monkeypatch.setattr("fewview_data.fill.ray_workers.map_chunks", in_process)
    (yard.folder / "B" / "23.png").write_bytes(b"broken")
    with pytest.raises(Killed):
        cli("label", yard.folder)
    assert not any((yard.folder / name).exists() for name in LABELS)

    result = cli("label", yard.folder, "--json")
    assert (result.exit_code, result.json()["reused"], len(seen)) == (1, 6, 21 + 17 * 3 + 1)
    assert result.json()["failed"][0]["path"].endswith("B/23.png")
    people = read_annotations(yard.site).people
    assert list(people) == [*range(23)]
    assert np.median(yard.errors({frame: found for frame, found in people.items() if len(found) == 3})) < 0.1


def test_long_footage_is_thinned_and_says_so(yard, monkeypatch):
    monkeypatch.setattr("fewview_data.labelling.detections.USUAL_FRAMES", 10)
    frames, (note,) = frames_to_label(yard.site, None)
    assert frames == [*range(0, 24, 3)] and "One frame in 3" in note
    assert frames_to_label(yard.site, 1) == ([*range(24)], [])


def test_the_real_detector_finds_the_labelled_people_of_a_terrace_image(shared_data, cli, yard):
    terrace = shared_data("terrace")
    truth = pd.read_csv(terrace / "boxes.csv").query("camera == 'C1' and frame == 1385")
    (file,) = (path for path in (terrace / "C1").iterdir() if int(path.stem) == 1385)
    found = person_detector.detect_people(None, cv2.imread(str(file))[..., ::-1])
    boxes = truth[["xmin", "ymin", "xmax", "ymax"]].to_numpy()
    assert len(boxes) == 5 and min(overlaps(box, found).max() for box in boxes) > 0.4

    refused = cli("label", yard.folder, "--weights", yard.folder)
    assert refused.exit_code == 2 and "must hold config.json and model.safetensors" in refused.stderr
