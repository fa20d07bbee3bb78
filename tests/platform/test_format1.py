"""Stores, runs and a sweep as format 1 wrote them, from generated data. Never write them again."""

import shutil
from pathlib import Path

import pytest
import trimesh

from fewview import __version__
from fewview.config.loading import load_recipe
from fewview.evaluation.evaluate import evaluate
from fewview.prediction.predictor import Predictor
from fewview.report.page import write_report
from fewview.runs.run import Run
from fewview.sweeps.folder import read_sweep
from fewview.sweeps.running import run_sweep
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run, resolve_recipe
from fewview_base.errors import InputError
from fewview_data.inspection import summary
from fewview_data.store import Store


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "format1"))
    return Path.cwd()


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


COMMON = {"examples": 0, "studies": [], "precision": "float32"}
TINY = {"backbone": "test_convnext", "pretrained": False, "batch": 6}


def losses(run, stage):
    return [row["loss"] for row in run.history(stage)]


# The expected losses are those with which version 0.2.0 went on from the same folders.
def test_a_run_stopped_at_a_checkpoint_goes_on_as_it_would_have(stored):
    keys = {"stages": ["selector"], "selector": "no_feature", "selector_epochs": 3, "checkpoint_seconds": 0}
    run = train_here(plan_run(resolve_recipe("classify", COMMON | keys, "run"), "store", "stopped", "run"))
    assert losses(run, "selector") == pytest.approx([0.1808805, 0.140278, 0.1862571], rel=1e-3)
    assert {row["policy"]: row["score"] for row in run.results()}["selector"] == 75


def test_a_run_keeps_the_defaults_that_it_began_with(stored):
    keys = COMMON | TINY | {"epochs": 2}
    for changed, said in (({"classify.flip": False}, "flip=True, not False"), ({"epochs": 10}, "epochs=2")):
        with pytest.raises(InputError, match=said):
            plan_run(load_recipe("classify", keys | changed), "store", "begun")
    with pytest.raises(InputError, match="another recipe"):
        plan_run(load_recipe("mvcnn", keys), "store", "begun")
    run = train_here(plan_run(load_recipe("classify", keys), "store", "begun"))
    assert losses(run, "task") == pytest.approx([0.7309284, 0.6580768], rel=1e-3)
    assert losses(run, "selector") == pytest.approx([0.0094466, 0.0075211], rel=1e-3)
    assert losses(run, "joint") == pytest.approx([0.7055038, 0.6684021], rel=1e-3)


def test_the_detector_opens_with_its_own_networks(stored):
    scores = [
        {row["policy"]: row["score"] for row in rows}
        for rows in (evaluate("detector")["results"], Run.open("detector").results())
    ]
    assert scores[0].items() >= scores[1].items()
    (row,) = Predictor("detector", backend="torch").predict("rig", split="test")
    assert sorted(row["cameras"]) == [0, 1]
    with pytest.raises(InputError, match="number of views"):
        Predictor("detector", views="auto")


def test_the_sweep_goes_on_under_the_same_ids(stored, trials_run_here):
    before = read_sweep("sweep")
    keys = {"views": [2, 3], "seeds": 1, "epochs": 1, "precision": "float32", "stages": ["task", "selector"]}
    after = run_sweep("views", "store", "sweep", None, TINY | keys)
    assert after.manifest.trials == before.manifest.trials
    assert [after.results.outcomes[trial.id].version for trial in after.manifest.trials] == [
        "0.2.0",
        __version__,
    ]
    assert len(list(Path("sweep/shared").iterdir())) == 1
