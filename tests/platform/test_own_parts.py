"""The user's own parts, as the manual gives them, and the Python face."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import fewview
from fewview.cluster.shipping import FILES, JobFiles
from fewview.config.loading import load_recipe, parse_overrides
from fewview.config.tasks import task_names
from fewview.modeling.aggregators import AGGREGATORS, create_aggregator
from fewview.prediction.export import ViewsGraph, onnx_graph
from fewview.runs.models import Model
from fewview.sweeps.files import load_sweep
from fewview.sweeps.running import run_sweep
from fewview.tasks.base import make_task

PAGE = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
OWN = {"aggregator": "parts.py:Gated", "backbone": "parts.py:small"}
SHORT = {
    "epochs": 1,
    "episodes": 1,
    "augmented_copies": 0,
    "examples": 0,
    "studies": [],
    "cameras": [0, 3, 6, 9],
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fewview.training.launch.has_cluster", lambda address: False)
    for text, name in re.findall(r"^```python\n(# (\w+\.py)\n.*?)^```", PAGE, re.M | re.S):
        Path(name).write_text(text)


@pytest.mark.parametrize("name", [*AGGREGATORS, OWN["aggregator"]])
def test_an_aggregator_ignores_masked_views_and_the_order_of_the_others(name):
    torch.manual_seed(0)
    aggregator = create_aggregator(load_recipe("classify", {"aggregator": name}), 5, 8).eval()
    features, cameras = torch.randn(1, 3, 8), torch.tensor([[4, 0, 2]])
    masked = aggregator(features, cameras, torch.tensor([[True, False, True]]))
    torch.testing.assert_close(
        masked, aggregator(features[:, [2, 0]], cameras[:, [2, 0]], torch.ones(1, 2) > 0)
    )
    if name == "mean":
        torch.testing.assert_close(masked, (features[:, 0] + features[:, 2]) / 2)


def test_own_networks_learn_run_only_when_named_and_have_an_onnx_form(shape_store):
    run = fewview.train("classify", shape_store, "run", SHORT | OWN, stages=["task"])
    for named in ({}, {"backbone": OWN["backbone"]}):
        with pytest.raises(fewview.InputError, match="run only when you name it"):
            fewview.Predictor(run, **named)
    copies = {key: f"run/code/{key}/{value}" for key, value in OWN.items()}
    assert list(fewview.evaluate(run, **copies).score) == list(run.scores().score)

    predictor = fewview.Predictor(run, backend="torch", precision="float32", **copies)
    network = predictor.engine.network
    torch.manual_seed(0)
    start = predictor.task.build_network(pretrained=True)
    assert not torch.equal(network.aggregator.by_camera.weight, start.aggregator.by_camera.weight)
    seen = {
        "features": torch.randn(2, 3, 32),
        "cameras": torch.tensor([[0, 3, 6]] * 2),
        "mask": torch.eye(2, 3) == 0,
    }
    graph = onnxruntime.InferenceSession(
        onnx_graph(ViewsGraph(Model(network, None), False), seen, "output", 2)
    )
    fewer = {name: values[:1, :2] for name, values in seen.items()}
    found = graph.run(None, {name: values.numpy() for name, values in fewer.items()})[0]
    np.testing.assert_allclose(found, network.answer(**fewer), atol=1e-5)


def test_an_own_backbone_serves_a_detector_and_an_aggregator_does_not():
    rig = Path(__file__).with_name("format1") / "rig"
    keys = {
        "backbone": OWN["backbone"],
        "stages": ["task"],
        "epochs": 3,
        "views": 2,
        "examples": 0,
        "studies": [],
    }
    losses = fewview.train("detect", rig, "run", keys, detect={"cell": 1}, augment=False).epochs().task_loss
    assert losses.iloc[-1] < losses.iloc[0]
    with pytest.raises(fewview.InputError, match="has its own pooling"):
        fewview.train("detect", rig, "other", keys, aggregator="mean")


def test_own_policies_are_scored_and_tested_against_the_selector(shape_run):
    policies = ["policies.py:opposite", "policies.py:MostUseful"]
    table = (
        fewview.evaluate(shape_run, policies=policies, out="scored")
        .query("network == 'fixed'")
        .set_index("policy")
    )
    pairs = shape_run.evaluation()["networks"]["fixed"]["pairs"]
    assert table.score["opposite"] == pytest.approx(np.mean([pairs[first][first - 6] for first in range(12)]))
    assert table.lead["MostUseful"] == pytest.approx(
        table.score["selector"] - table.score["MostUseful"], abs=1e-4
    )
    Path("bad.py").write_text("def again(state):\n    return state.cameras[:, 0]")
    with pytest.raises(fewview.InputError, match=r"again took a camera that is not in `state\.remaining`"):
        fewview.evaluate(shape_run, policies="bad.py:again", out="refused")


def test_a_sweep_varies_own_parts_and_ranks_by_an_own_policy(shape_store, trials_run_here):
    keys = SHORT | {"backbone": OWN["backbone"], "stages": ["task"], "views": 2, "seeds": 1}
    keys |= {"grid.aggregator": ["mean", OWN["aggregator"]], "policies": ["policies.py:opposite"]}
    results = run_sweep("views", shape_store, "sweep", None, keys | {"objective.policy": "opposite"}).results
    assert [outcome.objective["policy"] for outcome in results.outcomes.values()] == ["opposite"] * 2
    assert [
        code.name for key, code in load_recipe("sweep/winners/views-2.yaml").code() if key != "aggregator"
    ] == ["small", "opposite"]


@pytest.mark.parametrize("form", ["{},{}", "[{},{}]"])
def test_submit_ships_every_policy(form, tmp_path):
    (tmp_path / "job").mkdir()
    argument = JobFiles(tmp_path / "job").argument(
        "policies=" + form.format("policies.py:opposite", "mine.py:confident")
    )
    assert parse_overrides([argument])["policies"] == [
        f"<{FILES}>/policies.py:opposite",
        f"<{FILES}>/mine.py:confident",
    ]
    assert sorted(file.name for file in (tmp_path / "job" / FILES).iterdir()) == ["mine.py", "policies.py"]


def test_another_package_adds_a_task(shape_store, tmp_path, monkeypatch, request):
    ((group, entries),) = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.S)[1])["project"][
        "entry-points"
    ].items()
    (info := tmp_path / "focal-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: focal\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nfocal = {entries['focal']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    task_names.cache_clear()
    request.addfinalizer(task_names.cache_clear)

    keys = SHORT | {"backbone": "test_resnet", "pretrained": False, "stages": ["task", "selector"]}
    run = fewview.Run(fewview.train("focal", shape_store, "run", keys, focal={"power": 1}).location)
    assert (run.recipe.focal.power, run.recipe.reward) == (1, "loss_delta")
    loss = make_task(run.recipe, run.record.manifest).loss(torch.zeros(1, 2), {"labels": torch.tensor([0])})
    assert float(loss) == pytest.approx(np.log(2) / 2)
    assert len(fewview.Predictor(run, backend="torch").table(shape_store, split="test")) == 18
    Path("sweep.yaml").write_text("recipe: focal")
    assert load_sweep("sweep.yaml", {}).spec.recipe == "focal"


def test_the_package_imports_quickly_and_its_objects_print_usefully(shape_run, shape_store):
    code = "import sys, fewview.cli; assert not {'torch', 'numpy'} & set(sys.modules); fewview.cli.main()"
    printed = subprocess.run([sys.executable, "-c", code, "--version"], capture_output=True, text=True)
    assert printed.stdout == f"fewview {fewview.__version__}\n", printed.stderr
    run = fewview.Run(str(shape_run.location))
    assert (
        "classify, stages done: task, selector, joint; accuracy" in repr(run)
        and "<table" in run._repr_html_()
    )
    assert set(run.choices().policy) == set(run.scores().policy)
    assert list(run.epochs().stage.unique()) == ["task", "head", "selector", "joint"]
    assert "66 objects in 6 classes" in repr(fewview.Store(shape_store))
    with pytest.raises(fewview.InputError, match="is not a run"):
        fewview.Run("nowhere").scores()
