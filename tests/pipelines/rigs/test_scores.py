import itertools
import re

import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_data.rigs.field_text import format_positions, read_positions
from fewview_data.rigs.scores import NOBODY, count_frame, match


def score(cli, folder, truth, detections, *options):
    (folder / "truth.txt").write_text(truth)
    (folder / "found.txt").write_text(detections)
    return cli("score", folder / "truth.txt", folder / "found.txt", "--json", *options)


def test_the_published_example_scores_as_with_the_fields_evaluator(cli, shared_data):
    folder = shared_data("calibrated") / "moda"
    command = ("score", folder / "gt-demo.txt", folder / "test-demo.txt", "--json")
    refused = cli(*command)
    assert (refused.exit_code, re.findall(r"--frames (\d+ \d+)", refused.stderr)) == (
        2,
        ["1800 1995", "0 1995"],
    )
    scores = cli(*command, "--frames", 1800, 1995).json()
    assert [scores[key] for key in ("tp", "fp", "fn")] == [904, 62, 48]
    rounded = [round(scores[key], 3) for key in ("moda", "modp", "precision", "recall")]
    assert rounded == [88.445, 75.605, 93.582, 94.958]
    assert (scores["frames"], scores["truth_frames_outside"]) == ([1800, 1995], 360)


def test_a_frame_without_detections_counts_as_misses(cli, tmp_path):
    truth = "0 9 9\n1 0 0\n2 0 0\n2 50 0\n4 0 0\n"
    scores = score(cli, tmp_path, truth, "1 3 4\n3 0 0\n4 0 0\n", "--frames", 1, 4).json()
    assert [scores[key] for key in ("tp", "fp", "fn", "moda", "modp")] == [2, 1, 2, 25, 87.5]
    assert score(cli, tmp_path, truth, "", "--frames", 0, 4).json()["fn"] == 5


@pytest.mark.parametrize(
    ("truth", "detections", "options", "message"),
    [
        ("1 90 90", "", (), "give --frames 1 1"),
        ("1 90 90", "7 0 0", ("--frames", 7, 7), "nobody in frames 7 to 7"),
        ("", "7 0 0", (), "nobody is in it"),
        ("1 90 90", "1 0 0", ("--radius", 0), "--radius"),
        ("1 90 90\n2 90 90", "1 90 90", (), "--frames 1 1. If it ran on all"),
    ],
)
def test_what_cannot_be_scored_is_refused(cli, tmp_path, truth, detections, options, message):
    result = score(cli, tmp_path, truth, detections, *options)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(("people", "side", "origin"), [(1, 8, 0), (1, 30, 500_000), (20, 100, 0)])
def test_files_in_metres_need_their_radius(cli, tmp_path, people, side, origin):
    truth = dict(
        enumerate(np.random.default_rng(0).uniform(origin, origin + side, (12, people, 2)) * (1, 0.5))
    )
    metres = format_positions(truth), format_positions({n: truth[n] + (0.6, 0) for n in truth})
    refused = score(cli, tmp_path, *metres)
    assert refused.exit_code == 2
    assert "seems to be in metres" in refused.stderr
    assert score(cli, tmp_path, *metres, "--radius", 0.5).json()["recall"] < 5
    units = format_positions({frame: truth[frame] * 40 for frame in truth})
    assert score(cli, tmp_path, units, units).json()["moda"] == 100
    if side < 10:
        assert "found.txt seems to be in metres" in score(cli, tmp_path, units, metres[0]).stderr


def test_matching_agrees_with_trying_every_assignment():
    rng = np.random.default_rng(0)
    for _ in range(150):
        truth, found = rng.uniform(0, 1.5, (rng.integers(5), 2)), rng.uniform(0, 1.5, (5, 2))
        best = (0, 0.0)
        for order in itertools.permutations(range(5), len(truth)):
            distances = np.linalg.norm(truth - found[list(order)], axis=1)
            best = max(best, ((distances < 0.5).sum(), -distances[distances < 0.5].sum()))
        people, detections = match(truth, found, 0.5)
        assert len(people) == best[0]
        assert np.linalg.norm(truth[people] - found[detections], axis=1).sum() == pytest.approx(-best[1])


def test_an_empty_frame_has_a_reward():
    assert count_frame(NOBODY, NOBODY).moda == 100
    assert count_frame(NOBODY, np.zeros((1, 2))).moda == 0


@pytest.mark.parametrize(
    "text", ["5 1.5 2\n", "\ufeffFrame,X,Y\r\n\r\n5,1.5,2\r\n", "# made by savetxt\n5.0e+00\t1.5e+00\t2e0"]
)
def test_position_files_are_read_as_tools_write_them(text):
    frames = read_positions(text.encode(), "file")
    assert format_positions(frames) == "5 1.50 2.00\n"


@pytest.mark.parametrize(
    "line", ["5 1,5 2", "5 1", "5.5 1 2", "5 nan 2", "5 1 2 0.9", "#DIV/0!,1,2", "#N/A 1 2"]
)
def test_a_bad_position_is_refused_with_its_line(line):
    with pytest.raises(InputError, match="file, line 2"):
        read_positions(f"4 0 0\n{line}\n".encode(), "file")
