"""The evaluator against a plain loop over samples and cameras."""

import itertools

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from scipy import stats

from fewview.evaluation.evaluate import evaluate
from fewview.evaluation.statistics import estimate, share_interval
from fewview.modeling.folding import folded
from fewview.prediction.predictor import Predictor
from fewview.runs.cache import FeatureCache
from fewview.runs.context import RunContext
from fewview.runs.features import Encoder
from fewview.runtime.tensor_files import load_tensors, prefixed, under
from fewview.training.pipeline import train_here
from fewview.training.plan import plan_run
from fewview_data.store import Store

CAMERAS = [0, 2, 3, 6, 9]


def plain_correct(run, store, split):
    """By camera set, whether each sample is classified rightly, from timm's own network."""
    weights = under("network", load_tensors(run.weights("task")))
    head = load_tensors(run.weights("head"))
    for number, part in enumerate(("aggregator", "classifier")):
        weights |= prefixed(part, under(f"head.{number}", head))
    backbone = timm.create_model(run.recipe.backbone, num_classes=0).eval()
    backbone.load_state_dict(under("backbone", weights))
    rows, count = store.split(split), store.manifest.camera_count
    images = (
        np.stack([store.images([row] * count, range(count)) for row in rows]).reshape(-1, 1, 32, 32) / 255
    )
    mean, deviation = (np.reshape(backbone.pretrained_cfg[key], (3, 1, 1)) for key in ("mean", "std"))
    with torch.no_grad():
        features = backbone(torch.tensor((images - mean) / deviation).float()).reshape(len(rows), count, -1)

    def layer(name, inputs):
        weight, bias = (weights[f"aggregator.{name}.{part}"] for part in ("weight", "bias"))
        if weight.dim() == 1:
            return torch.layer_norm(inputs, weight.shape, weight, bias)
        return inputs @ weight.T + bias

    def with_branch(name, inputs):
        return inputs + layer(f"{name}.3", layer(f"{name}.1", layer(f"{name}.0", inputs)).relu())

    known = weights["aggregator.camera.weight"]  # An unordered store has one embedding for all.
    values = with_branch("residual", layer("project.1", layer("project.0", features)) + known)

    def correct(cameras):
        gates = layer("gates", values[:, list(cameras)]).softmax(dim=1)
        pooled = with_branch("after", (gates * values[:, list(cameras)]).sum(dim=1))
        logits = pooled @ weights["classifier.weight"].T + weights["classifier.bias"]
        return 100.0 * (logits.argmax(dim=1).numpy() == store.labels[rows])

    return correct


def scores(run, out, **keys):
    keys |= {"cameras": CAMERAS, "views": 3, "precision": "float32", "examples": 0}
    return {
        row["policy"]: row
        for row in evaluate(run.location, overrides=keys, out=out)["results"]
        if row["network"] == "fixed"
    }


def test_every_policy_equals_a_plain_search(shape_run, shape_store, tmp_path):
    store, found = Store.open(shape_store), scores(shape_run, tmp_path)
    test, validation = (plain_correct(shape_run, store, split) for split in ("test", "validation"))
    sets = [[each for each in itertools.combinations(CAMERAS, 3) if first in each] for first in CAMERAS]
    table = np.array([[test(each) for each in of_first] for of_first in sets])
    chosen = pd.read_parquet(tmp_path / "choices.parquet").query(
        "network == 'fixed' and policy == 'selector'"
    )
    places = {store.names[row]: place for place, row in enumerate(store.split("test"))}
    expected = {
        "all": test(CAMERAS).mean(),
        "random": table.mean(),
        "dataset_oracle": table.mean(axis=2).max(axis=1).mean(),
        "instance_oracle": table.max(axis=1).mean(),
        "validation_best": np.mean(
            [test(max(of_first, key=lambda each: validation(each).sum())) for of_first in sets]
        ),
        "selector": np.mean([test(row.cameras)[places[row.sample]] for row in chosen.itertuples()]),
    }
    assert {policy: found[policy]["score"] for policy in expected} == pytest.approx(expected)
    assert found["selector"]["gain"] == pytest.approx(expected["selector"] - expected["random"], abs=1e-5)
    assert (found["all"]["views"], found["selector"]["views"]) == (5, 3)

    greedy = scores(shape_run, tmp_path / "greedy", subsets=6)
    for policy in ("dataset_oracle", "instance_oracle"):
        assert "greedy" in greedy[policy]["note"]
        assert table.min(axis=1).mean() <= greedy[policy]["score"] <= expected[policy] + 1e-6


@pytest.fixture(scope="module")
def gappy_photos(shape_store, tmp_path_factory):
    """Each shape from one to four of four cameras."""
    store, folder = Store.open(shape_store), tmp_path_factory.mktemp("gappy")
    rng = np.random.default_rng(0)
    for row, entry in enumerate(store.entries):
        place = folder / entry.label / entry.split / f"object{row}"
        place.mkdir(parents=True)
        for view in rng.permutation(4)[: 1 + row % 4]:
            (place / f"side{view}.png").write_bytes(store.encoded([row], [3 * view])[0])
    return folder


@pytest.mark.parametrize("ordered", [True, False])
def test_missing_views_are_never_taken_and_never_scored(cli, quick_recipe, gappy_photos, tmp_path, ordered):
    assert cli("prepare", gappy_photos, tmp_path / "store", *["--unordered"] * (not ordered)).exit_code == 0
    keys = {"stages": ["task", "selector"], "epochs": 1, "precision": "float32", "augmented_copies": 0}
    recipe = quick_recipe(**keys, studies=["adaptive", "cameras", "next_best"])
    run, store = (
        train_here(plan_run(recipe, tmp_path / "store", tmp_path / "run")),
        Store.open(tmp_path / "store"),
    )
    found, correct = {row["policy"]: row for row in run.results()}, plain_correct(run, store, "test")
    held = [np.flatnonzero(store.available[row]).tolist() for row in store.split("test")]
    assert set(map(len, held)) == {1, 2, 3, 4}

    def over_pairs(combine):
        """The mean over samples and their own first cameras. A lone camera pairs with itself."""
        means = []
        for place, cameras in enumerate(held):
            seconds = {first: set(cameras) - {first} or {first} for first in cameras}
            table = [[correct([first, second])[place] for second in seconds[first]] for first in cameras]
            means.append(np.mean(combine(table, axis=1)))
        return np.mean(means)

    expected = {"all": np.mean([correct(cameras)[place] for place, cameras in enumerate(held)])}
    expected |= {"random": over_pairs(np.mean), "instance_oracle": over_pairs(np.max)}
    assert {policy: found[policy]["score"] for policy in expected} == pytest.approx(expected)
    assert found["all"]["views"] == pytest.approx(np.mean([len(cameras) for cameras in held]))
    assert found["random"]["views"] == pytest.approx(np.mean([min(len(cameras), 2) for cameras in held]))
    for row in pd.read_parquet(tmp_path / "run" / "choices.parquet").dropna(subset="cameras").itertuples():
        assert store.available[store.names.index(row.sample), row.cameras].all()

    predicted = Predictor(run.location, views=2, backend="torch").predict(store.location, split="test")
    for place, (row, cameras) in enumerate(zip(predicted, held, strict=True)):
        assert set(row["cameras"]) <= set(cameras) and len(row["cameras"]) == min(len(cameras), 2)
        truth = store.entries[store.names.index(row["sample"])].label
        assert (row["label"] == truth) == bool(correct(row["cameras"])[place])
    if ordered:
        kept = run.evaluation()["advice"]["sizes"]
        assert kept[-1]["score"] == pytest.approx(found["all"]["score"])
    else:
        assert found.keys() == expected.keys()


def test_paired_interval_agrees_with_students(shape_run, shape_store):
    task = RunContext(shape_run.recipe, shape_run.record.manifest, Store.open(shape_store)).task
    rng = np.random.default_rng(0)
    base = rng.random(400)
    better = base + rng.normal(0.01, 0.05, 400)
    found = estimate(task, *(np.stack([each, np.ones(400)], axis=1) for each in (better, base)))
    interval = stats.ttest_rel(100 * better, 100 * base).confidence_interval()
    assert (found.low, found.high) == pytest.approx(interval, abs=0.06)


@pytest.mark.parametrize("right", [0, 7, 24])
def test_the_interval_of_a_share_agrees_with_scipy(right):
    expected = stats.binomtest(right, 24).proportion_ci(method="wilson")
    assert share_interval(100 * right / 24, 24) == pytest.approx(100 * np.array(expected), abs=1e-9)


def test_the_cache_keeps_its_budget_and_gives_the_same_features(
    shape_run, shape_store, tmp_path, monkeypatch
):
    monkeypatch.setenv("FEWVIEW_CACHE", str(tmp_path))
    recipe = shape_run.recipe.updated({"precision": "float32", "cameras": [1, 4]})
    context = RunContext(recipe, shape_run.record.manifest, Store.open(shape_store))
    encoder = Encoder(context.models.load(shape_run, "fixed").network, context.samples, context.device)
    rows, cameras = torch.tensor([65, 3, 65, 40]), torch.tensor([1, 4, 1, 4])
    for key in ("one", "other"):  # 66 rows are two blocks, and there is room for one
        cache = FeatureCache(encoder, np.arange(66), key, gigabytes=0.002)
        torch.testing.assert_close(
            cache.features(rows, cameras), encoder.features(rows, cameras), atol=1e-3, rtol=0
        )
        assert [file.name.partition("-")[0] for file in tmp_path.rglob("*.npy")] == [key]


@pytest.mark.parametrize("name", ["resnet10t", "mobilenetv3_small_050", "convnext_atto"])
def test_folding_changes_neither_output_nor_gradients(name):
    torch.manual_seed(0)
    backbone, images = timm.create_model(name, num_classes=0), torch.randn(4, 3, 32, 32)
    backbone(images)  # moves the batch statistics off 0 and 1
    outputs = [network(images) for network in (backbone.eval(), folded(backbone))]
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = [
        torch.autograd.grad(output.square().sum(), list(backbone.parameters())) for output in outputs
    ]
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=1e-3)
