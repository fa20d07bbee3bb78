"""The predictor against the evaluator, which holds all views' features and pipelines nothing."""

import json
import shutil
import subprocess
import sys
from collections import Counter

import cv2
import numpy as np
import pandas as pd
import pytest

from fewview.prediction.pipeline import predict_samples
from fewview.prediction.predictor import Predictor
from fewview.prediction.samples import Sample
from fewview_base.errors import InputError
from fewview_data.store import Store
from fewview_render.shapes import write_shapes

TORCH = ("--backend", "torch")


@pytest.fixture(scope="module")
def store(shape_store):
    return Store.open(shape_store)


@pytest.fixture(scope="module")
def predictor(studied_run):
    return Predictor(studied_run.location, views=3, backend="torch")


def capture_of(store, row):
    return lambda camera: store.images([row], [camera])[0]


def assert_same(rows, others, tolerance=1e-4):
    assert [(row["cameras"], row["label"]) for row in rows] == [
        (row["cameras"], row["label"]) for row in others
    ]
    confidences = ([row["confidence"] for row in each] for each in (rows, others))
    np.testing.assert_allclose(*confidences, atol=tolerance)


@pytest.mark.parametrize(
    ("policy", "views", "batch"),
    [
        ("selector", None, 1),
        ("selector", 2, 7),
        ("selector", 2, None),
        ("validation_best", 2, 7),
        ("adaptive", "auto", 5),
        ("all", "all", 16),
    ],
)
def test_predictions_are_those_that_were_evaluated(studied_run, store, policy, views, batch):
    first = studied_run.evaluation()["networks"]["joint"]["first_cameras"][0] if batch != 7 else 5
    options = {"views": views, "batch": batch, "first": 5 if batch == 7 else None, "network": "joint"}
    options["policy"] = policy if policy in ("selector", "validation_best") else None
    rows = Predictor(studied_run.location, backend="torch", **options).predict(store.location, split="test")
    choices = pd.read_parquet(studied_run.location.local / "choices.parquet")
    choices = choices[(choices.network == "joint") & (choices.policy == policy)]
    choices = choices[choices["first"].fillna(first) == first]
    assert [row["sample"] for row in rows] == list(choices["sample"])
    expected = [list(range(12)) if cameras is None else list(cameras) for cameras in choices.cameras]
    assert [row["cameras"] for row in rows] == expected
    truth = [store.entries[row].label for row in store.split("test")]
    assert [row["label"] == label for row, label in zip(rows, truth, strict=True)] == list(choices.correct)


def test_only_chosen_views_are_captured_and_steps_share_batches(studied_run, store):
    predictor, captured, batches = Predictor(studied_run.location, first=0, batch=4, backend="torch"), [], []
    encode = predictor.engine.encode
    predictor.engine.encode = lambda views, cameras: batches.append(cameras) or encode(views, cameras)

    def sample(row):
        return Sample(
            str(row), lambda camera: captured.append((row, camera)) or capture_of(store, row)(camera)
        )

    rows = list(predict_samples(predictor.engine, map(sample, range(21))))
    assert Counter(captured) == Counter(
        (int(row["sample"]), camera) for row in rows for camera in row["cameras"]
    )
    assert sum(map(len, batches)) == 42 and len(batches) <= 12
    assert any(0 in cameras and set(cameras) != {0} for cameras in batches)


def test_failed_cameras_give_the_answers_of_cameras_that_are_shut_off(predictor, store):
    rng = np.random.default_rng(0)
    faults = [None, np.zeros((32, 32), np.float32), np.zeros((32, 32, 4), np.uint8), OSError("unplugged")]
    broken = [set(rng.permutation(12)[:count].tolist()) for count in [*range(13), *range(6, 12)]]
    asked = []

    def flaky(row):
        def capture(camera):
            asked.append((row, camera))
            if camera not in broken[row]:
                return capture_of(store, row)(camera)
            if isinstance(fault := faults[camera % 4], Exception):
                raise fault
            return fault

        return capture

    rows = predictor.predict(*map(flaky, range(len(broken))))
    working = [Sample("", capture_of(store, row), set(range(12)) - off) for row, off in enumerate(broken)]
    expected = list(predict_samples(predictor.engine, working))
    assert "label" not in rows[12] and "error" in rows.pop(12) and "error" in expected.pop(12)
    assert_same(rows, expected)
    assert len(asked) == len(set(asked))
    assert [len(row["cameras"]) for row in rows[:12]] == [3] * 10 + [2, 1]
    assert {each["camera"] for each in rows[11]["failed_cameras"]} == broken[11]


def test_meshes_and_folders_give_the_answers_of_their_store(predictor, store, tmp_path):
    write_shapes(tmp_path / "meshes", train=8, test=3, seed=0)
    some = store.split("test")[::5]
    expected = predictor.predict(*(capture_of(store, row) for row in some))
    assert_same(predictor.predict(*(tmp_path / "meshes" / store.names[row] for row in some)), expected)
    for number, row in enumerate(some):
        (tmp_path / "objects" / f"thing{number}").mkdir(parents=True)
        (tmp_path / "renders").mkdir(exist_ok=True)
        for camera, content in enumerate(store.encoded([row] * 12, range(12))):
            (tmp_path / "objects" / f"thing{number}" / f"{camera + 1}.png").write_bytes(content)
            if camera in expected[number]["cameras"]:
                (tmp_path / "renders" / f"thing{number}_v{camera + 1:03}.png").write_bytes(content)
    assert_same(predictor.predict(tmp_path / "objects"), expected)
    assert_same(predictor.predict(tmp_path / "objects" / "thing1"), expected[1:2])
    assert_same(predictor.predict(tmp_path / "renders"), expected)

    (tmp_path / "objects" / "thing1" / "3.png").unlink()
    assert "names do not say" in predictor.predict(tmp_path / "objects" / "thing1")[0]["error"]
    large = predictor.predict(lambda camera: cv2.resize(capture_of(store, some[0])(camera), (96, 64)))
    assert len(large[0]["cameras"]) == 3 and "failed_cameras" not in large[0]


def test_the_command_answers_what_it_can_and_names_the_rest(cli, studied_run, tmp_path):
    write_shapes(tmp_path, train=1, test=0)
    count = len(list(tmp_path.rglob("*.*")))
    (tmp_path / "broken.off").write_text("OFF\n3 1 0\n0 0")
    result = cli(
        "predict", studied_run.location, tmp_path, "--cameras", "1,4,7", "--first", 4, "--json", *TORCH
    )
    found = result.json()
    assert result.exit_code == 1 and [each["sample"] for each in found["failed"]] == ["broken.off"]
    assert len(found["predictions"]) == count and found["seconds"] > 0
    assert {tuple(row["cameras"]) for row in found["predictions"]} <= {(4, 1), (4, 7)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"views": 13}, "from 1 to 12"),
        ({"views": "few"}, "all, auto"),
        ({"views": 3, "cameras": (1, 2)}, "from 1 to 2"),
        ({"first": 12}, "no camera 12"),
        ({"first": 3, "cameras": (1, 2)}, "no camera 3"),
        ({"network": "best"}, "fixed and joint"),
        ({"confidence": 90}, "from 0 to 1"),
        ({"views": "auto"}, "has not chosen when to stop"),
    ],
)
def test_wrong_options_are_refused(shape_run, options, cause):
    with pytest.raises(InputError, match=cause):
        Predictor(shape_run.location, **options)


def test_a_store_of_other_cameras_or_classes_is_refused(cli, shape_run, shape_store, hall, tmp_path):
    shutil.copytree(shape_store, tmp_path / "other")
    manifest = Store.open(shape_store).manifest
    for cause, change in {
        "other cameras": {"cameras": manifest.cameras[::-1]},
        "unicorn": {"classes": [*manifest.classes, "unicorn"]},
    }.items():
        (tmp_path / "other" / "manifest.json").write_text(
            manifest.model_copy(update=change).model_dump_json()
        )
        for command in (["predict", *TORCH, shape_run.location], ["evaluate", shape_run.location, "--data"]):
            result = cli(*command, tmp_path / "other")
            assert result.exit_code == 2 and cause in result.stderr
    assert "does not match" in cli("predict", *TORCH, shape_run.location, hall / "rig").stderr


def test_detections_are_those_that_were_evaluated_from_a_store_or_from_folders(hall, tmp_path):
    predictor = Predictor(hall / "run", policy="selector", batch=3, backend="torch")
    rows = predictor.predict(hall / "store", split="test")
    written = np.loadtxt(hall / "run" / "predictions" / "fixed-selector" / "detections.txt", ndmin=2)
    found = [(int(row["sample"]), each["x"] * 40, each["y"] * 40) for row in rows for each in row["people"]]
    assert found
    np.testing.assert_allclose(found, written, atol=0.51)
    assert predictor.predict(hall / "rig")[-2]["cameras"] == rows[0]["cameras"]

    shutil.copytree(
        hall / "rig", tmp_path / "rig", ignore=shutil.ignore_patterns("*.yaml", "*.csv", "[0-7].jpg")
    )
    first = predictor.task.manifest.camera_names[rows[0]["cameras"][0]]
    (tmp_path / "rig" / first / "8.jpg").write_bytes(b"cut off")
    damaged, whole = predictor.predict(tmp_path / "rig")
    assert [each["camera"] for each in damaged["failed_cameras"]] == rows[0]["cameras"][:1]
    assert len(damaged["cameras"]) == 2 and rows[0]["cameras"][0] not in damaged["cameras"]
    assert (whole["cameras"], len(whole["people"])) == (rows[1]["cameras"], len(rows[1]["people"]))


def test_a_detector_stops_on_its_selectors_gain_as_was_evaluated(hall, stopping_point):
    point = stopping_point
    predictors = (Predictor(hall / "run", first=first, confidence=point["confidence"]) for first in range(5))
    views = [len(row["cameras"]) for each in predictors for row in each.predict(hall / "store", split="test")]
    assert np.mean(views) == pytest.approx(point["views"])


def test_a_cluster_gives_the_same_rows(cli, ray_cluster, studied_run, predictor, store):
    arguments = [
        "predict",
        studied_run.location,
        store.location,
        "--views",
        3,
        "--split",
        "test",
        "--json",
        *TORCH,
    ]
    rows = cli(*arguments, "--address", ray_cluster).json()["predictions"]
    expected = predictor.predict(store.location, split="test")
    assert [row["sample"] for row in rows] == [row["sample"] for row in expected]
    assert_same(rows, expected)


def test_openvino_gives_the_same_rows_without_ray(studied_run, predictor, store):
    code = """
import json, sys
sys.modules["ray"] = None
from fewview.prediction.predictor import Predictor
print(json.dumps(Predictor(sys.argv[1], views=3, backend="openvino").predict(sys.argv[2], split="test")))
"""
    command = [sys.executable, "-c", code, str(studied_run.location), str(store.location)]
    printed = subprocess.run(command, capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    assert_same(json.loads(printed.stdout), predictor.predict(store.location, split="test"), 1e-3)
