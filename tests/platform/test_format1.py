"""Stores and a run as format 1 wrote them, from our generated shapes and crowd. Never write them again."""

import shutil
from pathlib import Path

import pytest
import trimesh

from fewview.evaluation.evaluate import evaluate
from fewview.prediction.predictor import Predictor
from fewview.report.page import write_report
from fewview.runs.run import Run
from fewview_data.inspection import summary
from fewview_data.store import Store


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "format1")


def test_the_stores_open_whole(stored):
    objects, rig = Store.open(stored / "store"), Store.open(stored / "rig")
    assert objects.fingerprint == Run.open(stored / "run").record.fingerprint
    assert (objects.images([11], [3])[0].shape, objects.depths([11], [3])[0].shape) == ((32, 32), (32, 32))
    found = [summary(store, verify=True) for store in (objects, rig)]
    assert [(each["samples"], each["cameras"], each["damaged"]) for each in found] == [
        (12, 4, []),
        (3, 2, []),
    ]
    assert found[1]["people"] == 15


def test_the_run_scores_predicts_and_reports_as_it_did(stored):
    run = Run.open(stored / "run")
    again = evaluate(run.location, stored / "store")["results"]
    scores = [{row["policy"]: row["score"] for row in rows} for rows in (again, run.results())]
    assert scores[0] == pytest.approx(scores[1]) and scores[0]["all"] == 75
    rows = Predictor(run.location, views="all", backend="torch").predict(stored / "store", split="test")
    assert sum(row["sample"].startswith(f"{row['label']}/") for row in rows) == 3
    assert b"75.0% with all 4 views" in write_report([run.location], stored / "page.html").read_bytes()


def test_the_run_takes_obj_as_z_up_unless_it_is_told_otherwise(stored):
    def answer(name, **options):
        predictor = Predictor(stored / "run", views="all", backend="torch", **options)
        return predictor.predict(stored / name)[0]["confidence"]

    for name in ("upright.off", "upright.obj"):
        trimesh.creation.box([1, 2, 5]).export(stored / name)
    trimesh.creation.box([1, 5, 2]).export(stored / "lying.obj")
    assert (
        answer("upright.off") == answer("upright.obj") == answer("lying.obj", up="y") != answer("lying.obj")
    )
