"""Corners of `--from`, of the user's own code, of sweeps and of camera names, on the small stored runs."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import fewview
from fewview.cluster.shipping import FILES, JobFiles
from fewview.config.loading import load_recipe
from fewview.prediction.files import _cameras_of
from fewview.runs.cameras import camera_numbers
from fewview.sweeps.files import load_sweep
from fewview.sweeps.folder import read_sweep
from fewview.sweeps.planner import plan_sweep
from fewview.sweeps.winners import save_winners
from fewview.training.plan import plan_run, resolve_recipe
from fewview_data.files.location import Location
from fewview_data.sources.photo_sets import PhotoSet
from fewview_tune.summary import Winner

TINY = {"backbone": "test_resnet", "pretrained": False, "batch": 6, "epochs": 1, "examples": 0}
TINY |= {"studies": [], "augmented_copies": 0, "episodes": 1, "stages": ["task", "selector"]}
CODE = """
import torch

def pool(features, cameras, mask):
    return (features * mask[..., None]).sum(dim=1)

class Blind(torch.nn.Module):
    def __init__(self, cameras, shape):
        super().__init__()

    def forward(self, observations, cameras, mask):
        return torch.arange(4.0).expand(len(cameras), -1)
"""
OWN = {"aggregator": "own.py:pool", "selector": "own.py:Blind"}


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "format1"))
    monkeypatch.setattr("fewview.training.launch.has_cluster", lambda address: False)


def planner(text, out="new", source=None, **overrides):
    Path("sweep.yaml").write_text(text)
    store = fewview.Store("store")
    file = load_sweep("sweep.yaml", overrides, store.manifest.camera_names)
    return plan_sweep(file, store, Location.of(out), source)


def test_a_failure_in_the_first_epoch_leaves_the_folder_to_the_next_try():
    with pytest.raises(fewview.InputError, match="No pretrained weights"):
        fewview.train("classify", "store", "new", TINY, backbone="mobilenetv2_035", pretrained=True)
    assert Location.of("new").is_vacant()


def test_own_code_can_be_mended_until_the_run_has_used_it():
    keys = TINY | {"policies": "own.py:lowest"}
    Path("own.py").write_text("def lowest(state):\n    return state.remianing.int().argmax(dim=1)")
    with pytest.raises(fewview.InputError, match="remianing"):
        fewview.train("classify", "store", "new", keys)
    trained = Path("new/weights/selector.safetensors").stat().st_mtime_ns
    Path("own.py").write_text(mended := Path("own.py").read_text().replace("remianing", "remaining"))
    assert "lowest" in set(fewview.train("classify", "store", "new", keys).scores().policy)
    assert Path("new/weights/selector.safetensors").stat().st_mtime_ns == trained
    assert Path("new/code/policies/own.py").read_text() == mended
    Path("own.py").write_text(f"{mended}\n")
    with pytest.raises(fewview.InputError, match="another recipe"):
        fewview.train("classify", "store", "new", keys)


def test_a_run_with_own_parts_supplies_a_run_and_a_sweep():
    Path("own.py").write_text(CODE)
    fewview.train("classify", "store", "own", TINY | OWN)
    renamed = OWN | {"aggregator": f"{shutil.copy('own.py', 'renamed.py')}:pool"}
    again = fewview.train("classify", "store", "again", renamed, source="own", stages=[])
    assert again.finished_stages() == ("task", "selector")  # The selector had nothing to train.

    swept = planner("grid: {cameras: ['0,2', '1,3']}", source="own", **OWN)
    assert swept.spec.grid == {"cameras": [[0, 2], [1, 3]]}
    save_winners(swept, [Winner(2, {"cameras": [1, 3]}, 50, 50, 2)])
    winner = plan_run(load_recipe("new/winners/views-2.yaml"), "store", "winner").recipe
    assert winner.cameras == (1, 3) and [code.name for _, code in winner.code()] == ["pool", "Blind"]

    Path("own.py").write_text(f"{CODE}\n")
    with pytest.raises(
        fewview.InputError, match=r"other code\. Give aggregator=.*own/code/aggregator/own\.py"
    ):
        fewview.train("classify", "store", "edited", OWN, source="own")


def test_a_sweep_that_somebody_sent_cannot_name_code_as_a_default():
    manifest = json.loads(Path("sweep/sweep.json").read_text())
    del manifest["recipe"]["reward"]
    manifest["defaults"] = {
        "classify": {"reward": "sweep/theirs.py:reward", "policies": ["sweep/theirs.py:f"]}
    }
    Path("sweep/sweep.json").write_text(json.dumps(manifest))
    Path("sweep/theirs.py").touch()
    assert planner("seeds: 1", "sweep").base.code() == []


def test_policies_in_one_text_are_found_beside_the_sweep_file(tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text(CODE)
    (file := tmp_path / "sweep.yaml").write_text("set:\n  policies: a.py:pool, b.py:Blind")
    sweep = load_sweep(str(file), {})
    assert sweep.located(sweep.spec.set)["policies"] == [f"{tmp_path}/a.py:pool", f"{tmp_path}/b.py:Blind"]
    JobFiles(Path()).argument(str(file))
    assert sorted(each.name for each in Path(FILES).iterdir()) == ["a.py", "b.py", "sweep.yaml"]


def test_keys_of_q_learning_are_never_given_in_vain():
    swept = planner("variants: {plain: {}, slow: {gamma: 0.5}}")
    assert [swept.recipe(cell, 0).learning for cell in swept.spec.cells()] == ["q_learning"] * 2
    assert resolve_recipe(load_recipe("classify"), {"gamma": 0.5}, None).learning == "q_learning"

    assert resolve_recipe("classify", {}, "run").learning == "all_actions"
    file = Path("run/recipe.yaml")
    file.write_text(file.read_text().replace("end: 0.05", "end: 0.1"))
    recipe = resolve_recipe("classify", {}, "run")
    assert (recipe.learning, recipe.epsilon.end) == ("q_learning", 0.1)


def test_transmit_refuses_the_policies_that_it_would_not_score():
    Path("own.py").write_text(CODE)
    with pytest.raises(fewview.InputError, match="scores no view policy"):
        fewview.train("transmit", "store", "new", policies="own.py:pool")


def test_one_camera_is_evaluated_and_predicted_with_one_view():
    assert set(fewview.evaluate("run", "store", cameras=[2], studies=[], examples=0).views) == {1}
    for cameras in (0, np.array([0])):
        rows = fewview.Predictor("run", cameras=cameras, backend="torch").predict(fewview.Store("store"))
        assert [row["cameras"] for row in rows] == [[0]] * 12


def test_an_older_run_does_not_pass_other_cameras_off_as_its_fixed_choice():
    with pytest.raises(fewview.InputError, match="did not record its fixed choice"):
        fewview.Predictor("run", policy="validation_best")


def test_cameras_may_be_typed_with_the_zeros_of_their_files():
    assert camera_numbers(["090-135", "Cam02"], ["cam1", "cam2", "90-135"]) == [2, 1]


def test_a_sweep_shows_cameras_by_name():
    sweep = read_sweep("sweep")
    sweep.manifest.keys[:], sweep.manifest.camera_names = ["cameras"], ["1", "2", "3", "4"]
    sweep.results.keys, sweep.results.base = ["cameras"], {"cameras": None}
    sweep.results.planned = [
        trial.model_copy(update={"setting": {"cameras": [0, number]}})
        for number, trial in enumerate(sweep.results.planned, 1)
    ]
    assert [row[0] for row in sweep.tables()[0][1]] == ["[1, 2]", "[1, 3]"]


@pytest.mark.parametrize(
    ("names", "files", "cameras"),
    [
        (["1", "2", "10"], ["1.png", "10.png", "2.png"], [0, 2, 1]),  # as a shell sorts them
        (["back", "front"], ["b.png", "a.png"], [0, 1]),
        (["v001", "v002", "v003"], ["car_003.png"], [2]),
        (["0", "1", "2"], ["car_1.png", "car_2.png", "car_3.png"], [0, 1, 2]),
    ],
)
def test_the_onnx_example_goes_by_names_before_the_order(names, files, cameras, tmp_path):
    example = shutil.copy(Path(fewview.__file__).with_name("prediction") / "onnx_example.py", tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"cameras": names, "ordered": True, "classes": []}))
    assert runpy.run_path(example)["by_camera"](files) == dict(zip(cameras, files, strict=True))


@pytest.mark.parametrize(
    ("files", "cameras"),
    [(["cow9-090-022.jpg", "cow9-090-000.jpg"], [1, 0]), (["x_Back_Left.png"], [3]), (["IMG_004.jpg"], None)],
)
def test_a_cut_down_rig_is_known_by_the_endings_of_its_files(files, cameras):
    names = ["90-0", "90-22", "left", "back_left", "4"]
    manifest = fewview.Store("store").manifest.model_copy(update={"cameras": names})
    assert _cameras_of(PhotoSet("thing", files), manifest) == cameras
