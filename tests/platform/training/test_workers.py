"""Two workers on Ray Train against one plain process."""

import numpy as np
import pandas as pd
import pytest
import torch

from fewview.config.common import PARTS
from fewview.config.loading import parse_overrides
from fewview.runs.context import RunContext
from fewview.runs.run import Run
from fewview.runtime.tensor_files import load_tensors
from fewview.runtime.workers import WorkerGroup
from fewview.training.batches import Batches
from fewview.training.pipeline import build_stage, train_here
from fewview.training.plan import plan_run
from fewview.training.ray_feed import feed_from_ray
from fewview_data.store import Store

KEYS = ["freeze_norm=true", "precision=float32", "epochs=1", "batch=12", "episodes=2", "augmented_copies=1"]
KEYS += ["validations=1", "examples=2", "lr=1e-5", "cameras=[0,3,6,9]", "studies=[]", "head_epochs=2"]
TINY = ["backbone=test_resnet", "pretrained=false"]


@pytest.mark.parametrize("name", PARTS)
def test_two_halves_of_a_batch_give_its_gradients(name, quick_recipe, shape_store, shape_run):
    recipe = quick_recipe(**parse_overrides(KEYS) | {"cameras": [0, 3, 6, 9]})
    plan = plan_run(shape_run.recipe, shape_store, shape_run.location)

    def gradients(workers):
        stage = build_stage(
            name, plan, RunContext(recipe, plan.store.manifest, plan.store, workers=workers)
        ).train()
        stage(stage.batches(1), 0.5)[0].backward()
        return torch.cat([part.grad.flatten() for part in stage.parameters() if part.grad is not None])

    whole, halves = (
        gradients(WorkerGroup()),
        (gradients(WorkerGroup(0, 2)) + gradients(WorkerGroup(1, 2))) / 2,
    )
    assert whole.norm() > 0
    assert (whole - halves).norm() < 1e-3 * whole.norm()


def test_two_workers_train_and_score_as_one(cli, quick_recipe, shape_store, tmp_path):
    result = cli(
        "train",
        "classify",
        "--data",
        shape_store,
        "--out",
        tmp_path / "two",
        "--workers",
        2,
        "--json",
        *KEYS,
        *TINY,
    )
    assert result.exit_code == 0, result.stderr
    assert (result.json()["metric"], result.json()["samples"]) == ("accuracy", 18)
    assert "Training joint" in result.stderr
    two = Run.open(tmp_path / "two")
    one = train_here(plan_run(quick_recipe(**parse_overrides(KEYS + TINY)), shape_store, tmp_path / "one"))

    for stage in PARTS:
        assert two.history(stage)[0]["loss"] == pytest.approx(one.history(stage)[0]["loss"], rel=1e-3)
    torch.testing.assert_close(
        load_tensors(two.weights("task")), load_tensors(one.weights("task")), atol=2e-5, rtol=0
    )
    choices = pd.read_parquet(tmp_path / "two" / "choices.parquet")
    assert (
        choices.query("network == 'joint' and policy == 'all'")["sample"].value_counts().tolist() == [1] * 18
    )
    assert np.all(choices.query("policy == 'selector'").groupby(["network", "sample"]).size() == 4)


def test_a_batch_that_workers_cannot_share_is_refused(cli, shape_store, tmp_path):
    result = cli(
        "train", "classify", "--data", shape_store, "--out", tmp_path / "run", "--workers", 2, "batch=7"
    )
    assert (result.exit_code, result.stderr) == (2, "fewview: batch=7 cannot be shared evenly by 2 workers\n")


def test_the_feed_gives_every_step_once_and_in_order(ray_cluster, shape_run, shape_store, monkeypatch):
    monkeypatch.setattr("fewview.training.ray_feed.BYTES_A_TASK", 1)  # so that there are several windows
    context = RunContext(shape_run.recipe, shape_run.record.manifest, Store.open(shape_store))
    batches = Batches("task", context.recipe, context.samples, context.samples.split("train"))
    for step, batch in zip(range(3, 17), feed_from_ray(batches, range(3, 17)), strict=True):
        np.testing.assert_array_equal(batch.views["images"], batches(step).views["images"])
