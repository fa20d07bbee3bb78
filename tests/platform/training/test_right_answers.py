"""Cases that once ended with status 0 and a wrong or misleading result."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import fewview
from fewview.config.loading import load_recipe, parse_overrides
from fewview.runtime.device import Device
from fewview.runtime.tensor_files import load_tensors, under
from fewview.tasks.classify.inputs import ClassInputs
from fewview.tasks.detect.crowd import write_crowd
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run, resolve_recipe
from fewview_base.errors import InputError
from fewview_data.rigs.annotations.labelled_frames import format_labelled_frames

KEYS = {
    "backbone": "test_convnext",
    "pretrained": False,
    "lr": 0.002,
    "epochs": 2,
    "head_epochs": 0,
    "batch": 20,
    "examples": 0,
}
KEYS |= {"studies": ["cameras"], "validations": 1, "precision": "float32", "classify.zoom": 0.05}
BLIND = """
import torch

class Blind(torch.nn.Module):
    def __init__(self, cameras, shape):
        super().__init__()

    def forward(self, observations, cameras, mask):
        return torch.tensor([3.0, 2.0, 0.0, 1.0]).expand(len(cameras), -1)
"""


def write_parts(folder, counts, seed=0):
    """Photographs from cameras called 1 to 4. Only camera 3 shows whether a part is light or dark."""
    rng = np.random.default_rng(seed)
    for label, tone in (("light", 215), ("dark", 0)):
        for split, count in counts.items():
            for number in range(count):
                (part := folder / label / split / f"{split}{seed}-{number}").mkdir(parents=True)
                for camera in range(1, 5):
                    image = rng.integers(0, 40, (32, 32)) + (tone if camera == 3 else 100)
                    cv2.imwrite(str(part / f"{camera}.png"), image.astype(np.uint8))


@pytest.fixture(scope="module")
def line(cli, tmp_path_factory):
    """A folder with those `parts`, their `store` and a `run` of the task stage."""
    folder = tmp_path_factory.mktemp("line")
    write_parts(folder / "parts", {"train": 60, "val": 75, "test": 10})
    assert cli("prepare", folder / "parts", folder / "store", "--size", 32).exit_code == 0
    train(folder, folder / "run", None, stages=["task"], epochs=8, train_views=[2, 4])
    return folder


def train(line, out, source="run", data="store", **keys):
    source = source and line / source
    recipe = resolve_recipe("classify", keys if source else KEYS | keys, source)
    return train_here(plan_run(recipe, line / data, out, source))


def test_the_advised_camera_is_all_that_predict_and_the_export_need(cli, line, tmp_path):
    assert fewview.Run(line / "run").advice().items() >= {"cameras": [2], "certain": True}.items()
    shutil.copytree(line / "parts/dark/test", tmp_path / "new", ignore=shutil.ignore_patterns("[124].png"))
    for cameras in ("advised", "3"):
        rows = cli(
            "predict", line / "run", tmp_path / "new", "--cameras", cameras, "--backend", "torch", "--json"
        )
        assert [(row["label"], row["cameras"]) for row in rows.json()["predictions"]] == [("dark", [2])] * 10
    printed = cli("predict", line / "run", tmp_path / "new" / "test0-0", "--backend", "torch").stdout
    assert "sure); cameras 3" in printed

    assert cli("export", line / "run", tmp_path / "onnx", "--cameras", "advised").exit_code == 0
    command = [sys.executable, tmp_path / "onnx/example.py", tmp_path / "new/test0-0/3.png"]
    answer = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (answer["cameras"], answer["label"]) == ([2], "dark")


def test_typed_cameras_are_names_and_stored_ones_are_numbers(line, tmp_path):
    def planned(name, *typed):
        return plan_run(
            load_recipe(str(name), parse_overrides(typed)), line / "store", tmp_path / "run"
        ).recipe

    (tmp_path / "typed.yaml").write_text("cameras: [1, 3]")
    (tmp_path / "stored.yaml").write_text(planned("classify", "cameras=1,3").to_yaml())
    recipes = (
        planned("classify", "cameras=[1,3]"),
        planned(tmp_path / "typed.yaml"),
        planned(tmp_path / "stored.yaml"),
    )
    assert [recipe.cameras for recipe in recipes] == [(0, 2)] * 3


def test_a_poor_selector_and_a_ruined_joint_stage_do_not_ship(line, tmp_path):
    (tmp_path / "blind.py").write_text(BLIND)
    own = {"selector": f"{tmp_path}/blind.py:Blind"}
    run = train(
        line, tmp_path / "run", joint_lr_factor=3000, joint_epochs=1, augmented_copies=0, studies=[], **own
    )
    assert run.evaluation()["shipped"] == {"network": "fixed", "policy": "validation_best"}
    joint, fixed = (under("network", load_tensors(run.weights(stage))) for stage in ("joint", "task"))
    torch.testing.assert_close(joint, fixed, rtol=0, atol=0)
    rows = fewview.Predictor(run, first="1", backend="torch", **own).table(line / "store", split="test")
    assert list(rows.cameras) == [[0, 2]] * 20 and list(rows.label) == ["dark"] * 10 + ["light"] * 10


def test_a_run_from_another_keeps_its_settings_unless_they_are_given(line):
    recipe = resolve_recipe("classify", {"batch": 4}, line / "run")
    assert (recipe.classify.zoom, recipe.lr, recipe.epochs, recipe.batch) == (0.05, 0.002, 8, 4)


def test_learnt_samples_are_known_by_their_content(cli, line, tmp_path):
    whole = fewview.evaluate(line / "run", split="all", studies=[], out=tmp_path / "all").attrs
    assert (whole["samples"], whole["learnt"]["samples"]) == (170, 120)

    write_parts(tmp_path / "parts", {"train": 4, "val": 2, "test": 2}, seed=1)
    shutil.copytree(line / "parts/dark/train/train0-7", tmp_path / "parts/dark/test/renamed")
    assert cli("prepare", tmp_path / "parts", tmp_path / "other", "--size", 32).exit_code == 0
    with pytest.raises(
        InputError, match=r"1 of the validation and test samples .* such as dark/test/renamed"
    ):
        train(line, tmp_path / "run", data=tmp_path / "other")
    other = fewview.evaluate(line / "run", tmp_path / "other", studies=[], out=tmp_path / "scored").attrs
    assert (other["samples"], other["learnt"]["samples"]) == (4, 1)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"backbone": "resnet81"}, "no such model"),
        ({"aggregator": "maen"}, "Did you mean 'mean'"),
        (
            {
                "weights": Path(__file__).parents[1] / "format1/stopped/weights/task.safetensors",
                "pretrained": True,
            },
            "does not hold",
        ),
    ],
)
def test_a_wrong_network_is_named_before_ray_starts_or_a_folder_is_made(line, tmp_path, keys, said):
    with pytest.raises(InputError, match=said):
        fewview.train("classify", line / "store", tmp_path / "run", KEYS | keys, address="127.0.0.1:1")
    assert not (tmp_path / "run").exists()


def test_a_class_without_training_samples_is_named(cli, tmp_path):
    write_parts(tmp_path / "parts", {"train": 4, "test": 1})
    (tmp_path / "parts/grey").mkdir()
    (tmp_path / "parts/dark/test").rename(tmp_path / "parts/grey/test")
    assert cli("prepare", tmp_path / "parts", tmp_path / "store", "--size", 32).exit_code == 0
    with pytest.raises(InputError, match="'grey' has no training sample"):
        train(tmp_path, tmp_path / "run", None)


def test_a_split_with_nobody_in_it_has_no_moda(cli, tmp_path):
    write_crowd(tmp_path / "rig", frames=5)
    (tmp_path / "rig/boxes.csv").unlink()
    people = (tmp_path / "rig/people.csv").read_text().splitlines(keepends=True)
    (tmp_path / "rig/people.csv").write_text("".join(row for row in people if not row.startswith("4,")))
    (tmp_path / "rig/labels.yaml").write_text(format_labelled_frames(range(5)))
    assert cli("prepare", tmp_path / "rig", tmp_path / "store").exit_code == 0
    keys = {"backbone": "test_resnet", "pretrained": False, "stages": ["task"], "epochs": 1, "examples": 0}
    keys |= {"detect.cell": 1, "detect.person_px": 16, "studies": []}
    run = train_here(plan_run(load_recipe("detect", keys), tmp_path / "store", tmp_path / "run"))
    assert run.evaluation()["split"] == "validation"
    with pytest.raises(InputError, match="Nobody is labelled in the split 'test'"):
        fewview.evaluate(run)


@pytest.mark.parametrize("name", ["classify", "mvcnn", "transmit"])
def test_no_default_augmentation_mirrors_a_view(name):
    inputs, image = ClassInputs(load_recipe(name).classify, ()), np.zeros((32, 32), np.uint8)
    image[:, :12] = 255
    views = [inputs.view(image, 0, np.random.default_rng(seed))["images"] for seed in range(20)]
    assert all(view[:, :16].mean() > view[:, 16:].mean() for view in views)


def test_a_call_without_gradients_does_not_freeze_a_layer_under_autocast():
    layer = torch.nn.Linear(2, 2)
    with Device(torch.device("cpu"), torch.bfloat16).autocast():
        assert not torch.is_autocast_cache_enabled()  # The cache is what froze it in torch 2.6 to 2.9.
        with torch.no_grad():
            layer(torch.ones(2))
        layer(torch.ones(2)).sum().backward()
    assert layer.weight.grad.tolist() == [[1, 1], [1, 1]]
