"""A trained run: its cameras and server exchange real messages, and the results must say what they did."""

import numpy as np
import pandas as pd
import pytest
import torch

from fewview.evaluation.evaluate import evaluate
from fewview.runs.context import RunContext
from fewview.training.plan import plan_run, resolve_recipe
from fewview.transmission.link.images import sized
from fewview.transmission.link.messages import Message, Request
from fewview.transmission.link.schemes import SCHEMES
from fewview.transmission.system import System
from fewview.transmission.training.superres_stage import SuperresStage
from fewview_base.errors import InputError, WorkError
from fewview_data.store import Store

CAMERAS = [0, 3, 6, 9]
SMALL, WHOLE, NOTICE, REQUEST = 11 + 8 * 8 * 3, 11 + 32 * 32 * 3, 11, 5
MIXED = {"importance": "saliency", "drop_below": 55, "whole_above": 80, "enhance_above": 65, "codec": "jpeg"}


@pytest.fixture(scope="module")
def store(shape_store):
    return Store.open(shape_store)


def frames_of(store, row):
    return store.images([row] * 12, range(12))


def test_the_run_has_every_scheme(transmit_run):
    rows = {row["policy"]: row for row in transmit_run.results()}
    assert tuple(rows) == SCHEMES
    features = 11 + 128 * 4 * 4 * 4
    sizes = {"full": WHOLE, "baseline": 11 + 16 * 16 * 3, "weighted": features, "lr": SMALL}
    assert {scheme: rows[scheme]["bytes"] / 4 for scheme in sizes} == sizes
    assert rows["hr"]["joules_3g"] == rows["enhanced"]["joules_3g"]
    assert rows["full"]["joules_lte"] == pytest.approx(4 * WHOLE * 8e-6 * (0.43839 + 1.28804 / 5.85))
    assert max(rows[scheme]["validation_loss"] for scheme in ("full", "enhanced")) <= 1
    superres = transmit_run.evaluation()["transmission"]["superres"]
    assert superres["psnr"] > superres["bicubic_psnr"]


@pytest.fixture(scope="module")
def mixed(transmit_run, store):
    """Keys under which `selective` is sure after one view in about half of its episodes."""
    hasty = System(transmit_run, "selective", {"transmit": MIXED | {"sure": 0}})
    frames = [frames_of(store, row) for row in store.split("validation")]
    sure = float(np.median([hasty.simulate(each, first).confidence for each in frames for first in CAMERAS]))
    return {"transmit": MIXED | {"sure": sure, "unsure": sure}}


@pytest.fixture(scope="module")
def mixed_rows(transmit_run, mixed, tmp_path_factory):
    found = evaluate(transmit_run.location, None, "validation", mixed, tmp_path_factory.mktemp("mixed"))
    return {row["policy"]: row for row in found["results"]}


@pytest.mark.parametrize("scheme", ["weighted", "enhanced", "selective"])
def test_results_are_what_cameras_and_server_really_do(scheme, mixed, mixed_rows, transmit_run, store):
    system, right, sizes, views = System(transmit_run, scheme, mixed), [], [], []
    for row in store.split("validation"):
        for first in CAMERAS if scheme == "selective" else [None]:
            answer = system.simulate(frames_of(store, row), first)
            right.append(100 * (answer.label == store.entries[row].label))
            sizes.append(answer.bytes)
            views.append(len(answer.cameras))
    found = mixed_rows[scheme]
    assert [found["score"], found["bytes"], found["views"]] == pytest.approx(
        np.mean([right, sizes, views], axis=1)
    )
    assert scheme == "weighted" or len(set(views)) > 1, "the thresholds must treat samples differently"


def test_the_server_pools_features_by_importance(transmit_run, store):
    server = System(transmit_run, "lr", {"transmit.enhance_above": 50}).server
    smalls = [sized(np.dstack([frame] * 3), 8) for frame in frames_of(store, 0)[:2]]
    answer = server.classify(
        [Message(0, 20, smalls[0]).pack(server.keys), Message(3, 60, smalls[1]).pack(server.keys)]
    )
    network = server.model.network
    with torch.no_grad():
        images = [
            torch.from_numpy(sized(smalls[0], 32)),
            network.generator.enlarge(torch.from_numpy(smalls[1][None]))[0],
        ]
        features = network.encode({"images": torch.stack(images)}, torch.tensor([0, 3]))
        expected = network.head(features[0] / 4 + 3 * features[1] / 4).softmax(dim=0)
    assert answer.confidence == pytest.approx(float(expected.max()), abs=1e-4)


def test_when_every_view_is_dropped_the_most_important_is_asked_for(transmit_run, store):
    system, frames = System(transmit_run, "hr", {"transmit.drop_below": 100}), frames_of(store, 0)
    notices = [system.camera(camera).see(frames[camera]) for camera in CAMERAS]
    best = max(
        (Message.unpack(notice, system.keys) for notice in notices), key=lambda notice: notice.importance
    )
    answer = system.simulate(frames)
    assert (answer.cameras, answer.bytes) == ([best.camera], 4 * NOTICE + REQUEST + SMALL)
    with pytest.raises(WorkError, match="No camera sent a view"):
        system.server.classify(notices, lambda camera, request: None)


def test_selective_asks_small_then_whole_and_passes_over_a_silent_camera(transmit_run, store):
    system, frames = (
        System(transmit_run, "selective", {"transmit": {"sure": 1, "unsure": 1}}),
        frames_of(store, 0),
    )
    cameras, asked = {number: system.camera(number) for number in CAMERAS}, []
    assert [camera.see(frames[number]) for number, camera in cameras.items()] == [None] * 4

    def ask(camera, request):
        asked.append((camera, Request.unpack(request).side))
        return None if camera == 6 else cameras[camera].answer(request)

    answer = system.server.classify(ask=ask, first=6)
    assert [side for _, side in asked] == [8, 8, 8, 32, 32]
    assert answer.cameras == [camera for camera, _ in asked[1:]]
    assert set(answer.cameras[:3]) == {0, 3, 9}
    assert answer.bytes == 5 * REQUEST + 2 * SMALL + 2 * WHOLE


def test_the_discriminator_and_the_generator_each_learn_from_their_own_loss(transmit_run, store):
    def gradients(weight):
        recipe = transmit_run.recipe.updated({"transmit.superres": {"adversarial": weight, "perceptual": 0}})
        torch.manual_seed(0)
        stage = SuperresStage(RunContext(recipe, store.manifest, store), store.split("train"))
        stage(stage.batches(0), 0.95)[0].backward()
        return stage.generator.last.weight.grad, stage.discriminator[0].weight.grad

    (weak_generator, weak_judge), (strong_generator, strong_judge) = gradients(1e-9), gradients(100)
    assert torch.equal(weak_judge, strong_judge) and weak_judge.any()
    assert not torch.allclose(weak_generator, strong_generator)
    assert {"perceptual_loss", "adversarial_loss"} < transmit_run.history("superres")[-1].keys()


def test_the_sweep_trains_nothing_and_the_report_names_the_cheapest(cli, transmit_run, shape_store, tmp_path):
    grid = ["transmit.drop_below=[0,55,100]", "transmit.whole_above=[0,80]", "transmit.enhance_above=[65,0]"]
    options = ["--data", shape_store, "--from", transmit_run.location, "--out", tmp_path / "sweep", "--json"]
    result = cli("sweep", "transmission", *options, *grid, "transmit.tolerance=20")
    assert (result.exit_code, result.json()["trials"]) == (0, 36), result.stderr
    assert not list(tmp_path.rglob("*.safetensors"))
    rows = pd.read_parquet(tmp_path / "sweep" / "policies.parquet").query("policy == 'enhanced'")
    best = rows.query("validation_loss <= 20").sort_values("validation_joules", kind="stable").iloc[0]
    assert result.json()["best"] == {key: best[key] for key in result.json()["best"]}
    everything = rows[(rows["transmit.drop_below"] == 0) & (rows["transmit.whole_above"] == 0)]
    assert set(everything["bytes"]) == {4 * WHOLE}

    assert (
        cli("report", transmit_run.location, tmp_path / "sweep", "--out", tmp_path / "page.html").exit_code
        == 0
    )
    page = (tmp_path / "page.html").read_text()
    assert "The cheapest setting that loses at most 20 points on validation" in page.partition("<table")[0]
    assert page.count("accuracy (solid) and cost (dashed)") == 2 * 3


def test_another_run_may_start_from_it_but_not_change_its_sizes(transmit_run, shape_store, tmp_path):
    source = transmit_run.location
    plan = plan_run(resolve_recipe("transmit", {"views": 9}, source), shape_store, tmp_path, source)
    assert (plan.supplied, plan.recipe.stages, plan.recipe.transmit.whole) == (("task",), ("selector",), 32)
    with pytest.raises(InputError, match="was trained with 32"):
        plan_run(resolve_recipe("transmit", {"transmit.input": 64}, source), shape_store, tmp_path, source)


def test_wrong_calls_are_refused(cli, transmit_run, shape_store, tmp_path):
    result = cli("train", "transmit", "--data", shape_store, "--out", tmp_path / "run")
    assert result.exit_code == 2 and "`fewview render SRC NEW_STORE --size 256`" in result.stderr
    result = cli("sweep", "transmission", "--data", shape_store, "--out", tmp_path / "sweep")
    assert result.exit_code == 2 and "--from RUN" in result.stderr
    with pytest.raises(InputError, match="Did you mean 'enhanced'"):
        System(transmit_run, "enhance")
