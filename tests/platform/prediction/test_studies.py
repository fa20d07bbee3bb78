"""Adaptive stopping, the cameras to keep, the cost table and the next-best-view baselines."""

import numpy as np
import pytest
import torch

from fewview.evaluation.adaptive import CONFIDENCES, cheapest
from fewview.evaluation.evaluate import evaluate
from fewview.report.page import write_report
from fewview.runs.run import Run
from fewview.selection.depth import DepthSensor
from fewview.selection.next_best import See, Voxel
from fewview.selection.policies import Stopping
from fewview.selection.rays import Volume
from fewview.selection.rollout import STOP, State
from fewview.tasks.detect.cylinders import cylinder_depth
from fewview_render.camera import Camera
from fewview_render.settings import RenderSettings
from fewview_render.shapes import write_shapes


def rows_of(evaluation, network="joint"):
    return {row["policy"]: row for row in evaluation["results"] if row["network"] == network}


def test_stopping_is_the_cheapest_that_holds_and_no_lone_peak():
    def curve(most, scores):
        return list(zip(np.linspace(1, most, len(CONFIDENCES)), scores, strict=True))

    rising = np.where(np.array(CONFIDENCES) >= 0.8, 90.0, 85.0)
    lucky = np.where(np.array(CONFIDENCES) == 0.1, 95, rising)
    assert cheapest({2: curve(2, rising - 1), 3: curve(3, lucky), 4: curve(4, rising)}, 89.5) == Stopping(
        0.8, 3
    )
    assert cheapest({2: curve(2, rising - 1), 3: curve(3, rising)}, 99) == Stopping(0.8, 3)


def test_adaptive_keeps_its_promise_on_validation(studied_run):
    evaluation = studied_run.evaluation()
    rows, found = rows_of(evaluation), evaluation["networks"]["joint"]["adaptive"]
    assert rows["adaptive"]["validation"] >= rows["all"]["validation"] - 0.5
    views = [point["views"] for point in found["curve"]]
    assert views == sorted(views) and (views[0], views[-1]) == (1, found["stopping"]["most_views"])


def test_kept_cameras_are_scored_as_if_the_others_were_shut_off(studied_run, tmp_path):
    evaluation, keys = studied_run.evaluation(), {"studies": [], "subsets": 12}
    advice, shipped = evaluation["advice"], evaluation["shipped"]["network"]
    use, kept = evaluation["networks"][shipped]["use"], advice["sizes"][2]
    alone = evaluate(
        studied_run.location, overrides=keys | {"cameras": kept["cameras"]}, out=tmp_path / "kept"
    )
    every = rows_of(alone, advice["network"])["all"]
    assert (kept["score"], kept["validation"]) == pytest.approx((every["score"], every["validation"]))
    alone = evaluate(studied_run.location, overrides=keys | {"cameras": use["half"]}, out=tmp_path / "half")
    assert use["score"] == pytest.approx(rows_of(alone, shipped)["selector"]["score"])
    assert min(use["shares"][camera] for camera in use["half"]) == sorted(use["shares"])[6]


def test_a_loss_on_few_samples_is_never_certain(studied_run):
    # Even where all 18 test objects agree, Wilson's bound is 1.96² / (18 + 1.96²), or 17.6 points.
    row = rows_of(studied_run.evaluation())["selector"]
    assert row["loss_high"] - row["loss"] >= 17.5


def test_six_validation_objects_cannot_tell(studied_run, tmp_path):
    advice = studied_run.advice()
    assert (advice["cameras"], advice["certain"], advice["samples"]) == (list(range(12)), False, 6)
    page = write_report([studied_run.location], tmp_path / "report.html").read_bytes().decode()
    assert all(title in page for title in ("Which cameras to keep", "Stopping when sure", "Samples a second"))
    assert "Validation cannot tell which cameras can go" in page.partition("<table")[0]


def test_flops_equal_a_count_by_hand(studied_run):
    every, few, _ = studied_run.evaluation()["cost"]["rows"]
    view = 16**2 * 64 * 3 * 7**2 + 4 * 8**2 * 64 * 64 * 9  # ResNet-18's stem and first stage at 32 px
    for side, width in ((4, 128), (2, 256), (1, 512)):
        view += side**2 * width * (3 * width * 9 + width // 2 * (9 + 1))
    embedding, head = 192 * (512 + 3 * 192), 192 * (2 * 192 + len(studied_run.record.manifest.classes))
    selector = 128 * (512 + 12 + 128 + 12 + 12 * 12)
    assert every["flops"] == {"backbone": 12 * view, "head": 12 * embedding + head, "selector": 0}
    assert few["flops"] == {"backbone": 2 * view, "head": 2 * embedding + head, "selector": selector}


def test_a_ray_weakens_with_each_cell_that_it_crosses():
    cameras = [Camera.looking_at("", 8, 8, 8, (x, 0.5, 0.5), (2, 0.5, 0.5)) for x in (-9, 9)]
    volume = Volume(np.zeros(3), np.array([4, 1, 1]), 1, cameras)
    opacity, cells = (
        np.float32([0.5, 0.5, 0.5, 1]).reshape(4, 1, 1),
        np.array([[0, 0, 0], [1, 0, 0], [2, 0, 0]]),
    )
    assert volume.expected(opacity, cells, volume.project(cells)[2], start=1).tolist() == [1 + 0.5 + 0.25, 0]


def ball_sensor(asked):
    """A ball of radius 0.7 before the ring of twelve."""
    cameras = RenderSettings(size=64).cameras()

    def depth(row, number):
        asked.append(number)
        eye = cameras[number].position
        rays = cameras[number].back_project(np.ones((64, 64))) - eye
        square, along = (rays**2).sum(axis=1), -rays @ eye
        root = along**2 - square * (eye @ eye - 0.7**2)
        return np.where(root > 0, (along - np.sqrt(root.clip(0))) / square, 0).reshape(64, 64)

    return DepthSensor(depth, cameras, np.full(3, -1.25), np.full(3, 1.25), 3 / 64, 0.125, True, "")


def test_baselines_look_behind_a_ball_from_the_seen_depth_alone():
    asked, available = [], torch.ones(3, 12, dtype=torch.bool)
    available[1, 4:9], available[2, 1:] = False, False
    first = torch.zeros(3, 1, dtype=torch.long)
    state = State(torch.arange(3), available, first, first == 0, torch.zeros(3, 1, 1))
    # With the cameras behind shut off, a neighbour sees most of the rim, and a side most of the shadow.
    for kind, otherwise in ((See, (1, 11)), (Voxel, (3, 9))):
        free, limited, alone = kind(ball_sensor(asked))(state).tolist()
        assert 4 <= free <= 8 and limited in otherwise and alone == STOP
    assert set(asked) == {0}


def test_the_frontier_of_a_patch_is_its_rim():
    patch = np.array([(x, y, 20) for x in range(10, 30) for y in range(10, 30)])
    frontier = See(ball_sensor([])).frontier(np.append(patch, [[40, 40, 40]], axis=0))
    assert set(map(tuple, frontier)) >= {tuple(cell) for cell in patch if {10, 29} & set(cell[:2])}
    assert (np.abs(frontier[:, :2] - 19.5).max(axis=1) >= 8.5).all() and frontier.max() < 40


@pytest.mark.parametrize("height", [1.2, 4.0])
def test_simulated_depth_equals_small_steps_along_each_ray(height):
    camera = Camera.looking_at("", 32, 24, 30, (0, -1, height), (0.5, 3, 0.8))
    people = np.array([(0.2, 2.0), (0.5, 3.0), (-1.0, 4.0), (0.0, -3.0)])
    rays, steps = camera.back_project(np.ones((24, 32))) - camera.position, np.arange(0.01, 8, 0.01)
    points = camera.position + rays[:, None] * steps[:, None]
    near = np.linalg.norm(points[..., None, :2] - people, axis=-1).min(axis=-1) < 0.25
    solid = (points[..., 2] < 0) | (near & (points[..., 2] < 1.75))
    expected, found = (
        np.where(solid.any(axis=1), steps[solid.argmax(axis=1)], 8),
        cylinder_depth(camera, people),
    )
    assert (np.abs(np.where(found > 0, found, 8).clip(max=8).ravel() - expected) < 0.011).mean() > 0.995


def test_baselines_are_tested_against_the_selector_in_both_tasks(cli, studied_run, hall, tmp_path):
    assert "see" not in rows_of(studied_run.evaluation())  # its store has no depth
    write_shapes(tmp_path / "meshes", train=0, test=1)
    assert cli("render", tmp_path / "meshes", tmp_path / "store", "--size", 32, "--depth").exit_code == 0
    keys = {"studies": ["next_best"], "cameras": [0, 1, 3, 6]}
    objects = rows_of(
        evaluate(studied_run.location, tmp_path / "store", overrides=keys, out=tmp_path / "out")
    )
    people = rows_of(Run.open(hall / "run").evaluation(), "fixed")
    for rows in (objects, people):
        for policy in ("see", "voxel"):
            row = rows[policy]
            assert row["lead"] == pytest.approx(rows["selector"]["score"] - row["score"], abs=1e-4)
            assert row["views"] == 2 and 0 < row["lead_p_value"] <= 1
            assert ("privileged" in row["note"]) == (rows is people)
