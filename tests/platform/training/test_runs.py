"""Whole runs through the plain loop."""

import shutil
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fewview.config.common import PARTS
from fewview.evaluation.evaluate import evaluate
from fewview.prediction.predictor import Predictor
from fewview.runs.context import RunContext
from fewview.runs.run import Run
from fewview.runtime.device import Device, visible_gpus
from fewview.runtime.tensor_files import load_tensors
from fewview.tasks.detect.crowd import write_crowd
from fewview.training import launch
from fewview.training.pipeline import build_stage, train_here
from fewview.training.plan import plan_run, resolve_recipe
from fewview_base.errors import InputError, WorkError

OWN_CODE = """
import torch

def wants_camera_five(step):
    return (step.camera == 5).float()

class Table(torch.nn.Module):
    def __init__(self, cameras, shape):
        super().__init__()
        self.values = torch.nn.Parameter(torch.zeros(cameras))

    def forward(self, observations, cameras, mask):
        return self.values.expand(len(cameras), -1)
"""


class Stopped(Exception):
    pass


def test_a_run_stopped_in_every_stage_ends_with_the_same_weights(tiny_recipe, shape_store, tmp_path):
    recipe = tiny_recipe(checkpoint_seconds=0, cameras=[0, 3, 6, 9])
    calm = train_here(plan_run(recipe, shape_store, tmp_path / "calm"))
    plan, epochs = plan_run(recipe, shape_store, tmp_path / "run"), []

    def stop(stage, metrics):
        epochs.append((stage, metrics["epoch"]))
        if metrics["epoch"] == 1:
            raise Stopped

    for _ in PARTS:
        with pytest.raises(Stopped):
            train_here(plan, stop)
    run = train_here(plan, stop)
    assert epochs == [(stage, epoch) for stage in PARTS for epoch in (1, 2)]
    for stage in PARTS:
        torch.testing.assert_close(
            load_tensors(run.weights(stage)), load_tensors(calm.weights(stage)), rtol=0, atol=0
        )
    assert run.results() == calm.results()


def test_tensorboard_reads_the_metrics(shape_run):
    events = EventAccumulator(str(shape_run.location / "tensorboard" / "joint")).Reload()
    logged = [(event.step, event.value) for event in events.Scalars("joint/loss")]
    assert logged == [(row["epoch"], pytest.approx(row["loss"])) for row in shape_run.history("joint")]


def test_the_joint_stage_encodes_the_chosen_views_and_one_rival(shape_run):
    assert shape_run.history("joint")[0]["images"] == 3 * 48  # 42 samples fill four batches of 12


def test_what_would_be_lost_or_mixed_is_refused(quick_recipe, shape_store, shape_run, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for keys, out, source, said in [
        ({"views": 3}, shape_run.location, None, "another recipe .views=2, not 3"),
        ({}, tmp_path, None, "not empty and is not a run"),
        ({"stages": ["selector"]}, tmp_path / "a", None, "--from"),
        ({"stages": ["selector"], "backbone": "resnet34"}, tmp_path / "a", shape_run.location, "backbone"),
        ({"cameras": [3, 12]}, tmp_path / "a", None, "cameras 0 to 11"),
        ({"cameras": [3]}, tmp_path / "a", None, "only 1 cameras"),
        ({"weights": "model.pth"}, tmp_path / "a", None, "safetensors"),
        ({"reward": "margn"}, tmp_path / "a", None, "Did you mean 'margin'"),
    ]:
        with pytest.raises(InputError, match=said):
            train_here(plan_run(quick_recipe(**keys), shape_store, out, source))
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.tex"]


def test_own_code_trains_and_runs_again_only_when_named(shape_store, shape_run, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_CODE)
    keys = {"selector": f"{tmp_path}/mine.py:Table", "reward": f"{tmp_path}/mine.py:wants_camera_five"}
    keys |= {"stages": ["selector"], "epochs": 2, "augmented_copies": 1, "examples": 0, "studies": []}
    recipe = resolve_recipe("classify", keys, shape_run.location)
    run = train_here(plan_run(recipe, shape_store, tmp_path / "run", shape_run.location))
    policy = run.evaluation()["networks"]["fixed"]["policy"]
    assert [row[5] for row in policy] == [100] * 5 + [0] + [100] * 6

    (tmp_path / "mine.py").unlink()
    with pytest.raises(InputError, match=r"selector=RUN/code/selector/mine\.py:Table"):
        evaluate(run.location)
    again = evaluate(run.location, overrides={"selector": f"{run.location}/code/selector/mine.py:Table"})
    scores = {(row["policy"], row["score"]) for row in again["results"]}
    assert scores >= {(row["policy"], row["score"]) for row in run.results()}


def test_refit_adds_the_validation_samples_and_keeps_its_choices(tiny_recipe, shape_store, tmp_path):
    recipe = tiny_recipe("mvcnn", refit=True, epochs=1, batch=6, cameras=[0, 3], stages=["task"], examples=0)
    run = train_here(plan_run(recipe, shape_store, tmp_path / "run"))
    assert [run.history(name)[0]["images"] for name in ("task", "task-refit")] == [2 * 42, 2 * 48]
    assert "validation" not in run.history("task-refit")[0]


def test_a_loss_that_is_no_number_names_the_rate(tiny_recipe, shape_store, tmp_path):
    plan = plan_run(tiny_recipe(lr=1e30, train_views=[1, 1]), shape_store, tmp_path / "run")
    with pytest.raises(WorkError, match="Lower `lr`"):
        train_here(plan)
    assert plan.run.finished_stages() == ()


def test_damaged_weights_are_named(shape_run, tmp_path):
    run = Run.open(shutil.copytree(shape_run.location.local, tmp_path / "run"))
    content = bytearray(run.weights("task").read_bytes())
    content[len(content) // 2] ^= 1
    run.weights("task").write_bytes(bytes(content))
    with pytest.raises(InputError, match=r"task\.safetensors is damaged"):
        evaluate(run.location)


def test_deleted_weights_are_missed_and_trained_again(tiny_recipe, shape_store, tmp_path):
    plan = plan_run(tiny_recipe(epochs=1, cameras=[0, 3, 6]), shape_store, tmp_path / "run")
    before = train_here(plan).results()
    plan.run.weights("joint").delete()
    assert not plan.run.is_finished()
    with pytest.raises(InputError, match="lacks the weights of a stage"):
        Predictor(plan.out)
    assert train_here(plan).results() == before and plan.run.is_finished()


def test_a_recipe_edited_to_name_code_does_not_run_it(shape_run, tmp_path):
    run = shutil.copytree(shape_run.location.local, tmp_path / "run")
    (run / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    recipe = run / "recipe.yaml"
    recipe.write_text(recipe.read_text().replace("per_camera", "theirs.py:Selector"))
    for opening in (evaluate, Predictor):
        with pytest.raises(InputError, match="never run unasked"):
            opening(run)
    assert not (tmp_path / "ran").exists()


def test_a_rig_cut_elsewhere_or_without_labels_is_refused(cli, tiny_recipe, tmp_path):
    write_crowd(tmp_path / "rig", frames=5)
    keys = {"stages": ["task"], "epochs": 1, "detect.cell": 1, "detect.person_px": 16, "examples": 0}
    recipe = tiny_recipe("detect", **keys)
    assert cli("prepare", tmp_path / "rig", tmp_path / "store").exit_code == 0
    run = train_here(plan_run(recipe, tmp_path / "store", tmp_path / "run"))
    assert cli("prepare", tmp_path / "rig", tmp_path / "store", "--test-share", 0.5).exit_code == 0
    with pytest.raises(InputError, match="have been learnt"):
        plan_run(recipe.updated({"stages": ["selector"]}), tmp_path / "store", tmp_path / "b", run.location)
    with pytest.raises(InputError, match="samples that are not scored"):
        evaluate(run.location, tmp_path / "store", "all")

    for table in (tmp_path / "rig").glob("*.csv"):
        table.unlink()
    assert cli("prepare", tmp_path / "rig", tmp_path / "bare").exit_code == 0
    result = cli("train", "detect", "--data", tmp_path / "bare", "--out", tmp_path / "c")
    assert result.exit_code == 2 and "too few labelled samples" in result.stderr


def test_work_that_asked_for_no_gpu_takes_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with visible_gpus(gpus=0):
        assert Device.best().where.type == "cpu"


def test_an_evaluation_that_was_stopped_runs_again_in_its_folder(shape_run, tmp_path):
    first = evaluate(shape_run.location, out=tmp_path)
    (tmp_path / "results.json").unlink()
    assert evaluate(shape_run.location, out=tmp_path) == first
    with pytest.raises(InputError, match="already holds other files"):
        evaluate(shape_run.location, overrides={"views": 3}, out=tmp_path)


@pytest.mark.parametrize(
    ("options", "limit", "on_ray"),
    [
        ({}, 66 * 12 * 32 * 32, False),
        ({}, 66 * 12 * 32 * 32 - 1, True),
        ({"workers": 2}, 10**9, True),
        ({"gpus": 1}, 10**9, True),
        ({"address": "127.0.0.1:6379"}, 10**9, True),
    ],
)
def test_only_a_small_run_that_asks_for_no_cluster_trains_without_ray(
    options, limit, on_ray, tiny_recipe, shape_store, tmp_path, monkeypatch
):
    monkeypatch.setattr("fewview.cluster.session._is_connected", lambda: False)
    monkeypatch.setattr("fewview.training.distributed.train_on_ray", lambda *_: "on Ray")
    monkeypatch.setattr(launch, "SMALL_PIXELS", limit)
    plan = plan_run(tiny_recipe(stages=["task"], epochs=1, cameras=[0, 3]), shape_store, tmp_path)
    assert (launch.train(plan, **options) == "on Ray") == on_ray == (not plan.run.is_finished())


@pytest.mark.parametrize(("keys", "rate"), [({"episodes": 4}, 2.5e-4), ({"joint_selector_lr": 0.01}, 0.01)])
def test_the_joint_stage_slows_the_selector_as_its_batch_shrinks(
    keys, rate, quick_recipe, shape_store, shape_run
):
    plan = replace(plan_run(quick_recipe(), shape_store, shape_run.location), recipe=quick_recipe(**keys))
    stage = build_stage("joint", plan, RunContext(plan.recipe, plan.store.manifest, plan.store))
    assert stage.parameter_groups()[0]["lr"] == pytest.approx(rate)


def test_own_code_that_fails_in_a_small_run_is_named_and_stays_off_the_output(
    tiny_recipe, shape_store, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("fewview.cluster.session._is_connected", lambda: False)
    (tmp_path / "mine.py").write_text("def pay(step):\n    print('noise')\n    return 1 / 0\n")
    recipe = tiny_recipe(epochs=1, cameras=[0, 3], reward=f"{tmp_path}/mine.py:pay")
    with pytest.raises(WorkError, match=r"ZeroDivisionError.*mine\.py, line 3"):
        launch.train(plan_run(recipe, shape_store, tmp_path / "run"))
    assert capsys.readouterr().out == ""
