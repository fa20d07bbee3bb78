from types import SimpleNamespace

import pytest
import torch

from fewview.config.loading import load_recipe
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run

QUICK = {"epochs": 2, "batch": 12, "episodes": 2, "augmented_copies": 1, "validations": 1, "examples": 2}
QUICK |= {"head_epochs": 2, "studies": []}


@pytest.fixture(scope="session")
def quick_recipe():
    """`quick_recipe(**keys)` is `classify`, cut down to a few steps."""
    return lambda name="classify", **keys: load_recipe(name, QUICK | keys)


@pytest.fixture(scope="session")
def tiny_recipe(quick_recipe):
    """The same with a backbone of a few thousand weights, for tests that need it to learn nothing."""
    return lambda name="classify", **keys: quick_recipe(
        name, backbone="test_resnet", pretrained=False, **keys
    )


@pytest.fixture(scope="session")
def shape_run(quick_recipe, shape_store, tmp_path_factory):
    """A finished run of all three stages on `shape_store`. Read-only."""
    return train_here(plan_run(quick_recipe(), shape_store, tmp_path_factory.mktemp("trained") / "run"))


@pytest.fixture
def trials_run_here(monkeypatch, ray_cluster):
    """This process's sweeps run their trials in it, one after the other, without Tune."""
    deaf = SimpleNamespace(validated=lambda *_: None, shared_is_ready=lambda: None)

    def run_trials(schedule, log, job, **_):
        while trial := schedule.take(log):
            schedule.finish(trial, job(trial)(deaf), log)

    threads = torch.get_num_threads()
    monkeypatch.setattr("fewview.sweeps.resources.run_trials", run_trials)
    yield
    torch.set_num_threads(threads)
