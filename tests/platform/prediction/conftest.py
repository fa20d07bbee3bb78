from unittest.mock import patch

import pytest

from fewview.config.loading import load_recipe
from fewview.runs.run import Run
from fewview.tasks.detect.crowd import write_crowd
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run


def train_briefly_timed(*arguments):
    with patch("fewview.evaluation.cost.SECONDS", 0.01):
        return train_here(plan_run(*arguments))


@pytest.fixture(scope="session")
def studied_run(shape_run, shape_store, tmp_path_factory):
    """The networks of `shape_run`, evaluated in float32 with every study."""
    keys = {"stages": [], "precision": "float32", "studies": load_recipe("classify").studies, "examples": 0}
    folder = tmp_path_factory.mktemp("studied") / "run"
    return train_briefly_timed(shape_run.recipe.updated(keys), shape_store, folder, shape_run.location)


@pytest.fixture(scope="session")
def hall(cli, tmp_path_factory):
    """A folder with a generated crowd in `rig`, its `store`, and a barely trained `run`."""
    folder = tmp_path_factory.mktemp("hall")
    write_crowd(folder / "rig", frames=10)
    assert cli("prepare", folder / "rig", folder / "store", "--test-share", 0.2).exit_code == 0
    keys = {"stages": ["task", "selector"], "epochs": 1, "selector_epochs": 1, "views": 2, "validations": 1}
    keys |= {"precision": "float32", "augmented_copies": 0, "examples": 0}
    keys |= {"studies": ["adaptive", "next_best", "cost"]}
    keys |= {"detect.cell": 0.4, "detect.person_px": 24, "detect.threshold": 0.12}
    train_briefly_timed(load_recipe("detect", keys), folder / "store", folder / "run")
    return folder


@pytest.fixture(scope="session")
def stopping_point(hall):
    """A point of that run's `adaptive` curve at which some episodes stop early and some do not."""
    found = Run.open(hall / "run").evaluation()["networks"]["fixed"]["adaptive"]
    between = [point for point in found["curve"] if 1 < point["views"] < found["stopping"]["most_views"]]
    return between[len(between) // 2]
