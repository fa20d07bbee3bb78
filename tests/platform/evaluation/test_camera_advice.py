"""The advice on simulated rigs, whose true losses are known."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from fewview.evaluation.camera_advice import decide
from fewview.evaluation.camera_search import CameraSearch, sizes_of
from fewview.evaluation.statistics import estimate, folds
from fewview.runs.cameras import camera_numbers
from fewview.tasks.detect.persistence import block_length
from fewview.tasks.inputs import Sampling
from fewview_base.errors import InputError

ACCURACY = SimpleNamespace(score=lambda counts: 100 * counts[..., 0] / counts[..., 1])


def advised(right, cameras, rows, sampling=Sampling(), most_sets=100):  # noqa: B008
    """`right(cameras)` says which rows a set gets right. Gives the verdict, and the best set of each size."""

    def measure(sets):
        hits = np.stack([right(each) for each in sets], axis=1).astype(float)
        return np.stack([hits, np.ones_like(hits)], axis=-1)[:, :, None], 1 - hits

    search = CameraSearch(ACCURACY, range(cameras), measure, folds(rows, sampling), lambda size: most_sets)
    *found, whole = search.run()
    held_out = [estimate(ACCURACY, whole.held_out, best.held_out, sampling=sampling) for best in found]
    at_best = [
        estimate(ACCURACY, whole.held_out, search.counts(best.ranked[0]), sampling=sampling) for best in found
    ]
    return decide(held_out, at_best, 1), [best.ranked[0].cameras for best in found]


def quarters(rows):
    """Each sample shows to two neighbouring cameras of eight, so four cameras are needed."""
    return lambda cameras: np.isin(np.arange(rows) % 4, [camera // 2 for camera in cameras])


@pytest.mark.parametrize("most_sets", [100, 1], ids=["exhaustive", "greedy"])
def test_ample_validation_gives_the_fewest_cameras(most_sets):
    verdict, best = advised(quarters(200), 8, 200, most_sets=most_sets)
    assert [camera // 2 for camera in best[verdict.place]] == [0, 1, 2, 3]


def test_six_samples_cannot_tell_and_say_how_many_would():
    verdict, _ = advised(lambda cameras: np.ones(6), 8, 6)
    # With no error in n samples, Wilson's one-sided 95% bound is 2 points at n = 1.645² × 49.
    assert verdict.place is None and 6 * verdict.times == pytest.approx(132.6, rel=0.04)


@pytest.mark.parametrize("errors", [0, 1, 2, 3])
def test_advice_that_cannot_tell_always_names_a_larger_sample(errors):
    verdict, _ = advised(lambda cameras: np.arange(100) >= errors * (len(cameras) < 2), 2, 100)
    assert verdict.place is None and 1 < verdict.times < 100


def test_a_rig_that_needs_every_camera_is_kept_with_certainty():
    verdict, best = advised(lambda cameras: np.isin(np.arange(60) % 3, cameras), 3, 60)
    assert verdict.place == len(best)


def test_repeating_frames_adds_no_evidence():
    def right(cameras):
        return quarters(20)(cameras).repeat(10)

    assert advised(right, 8, 200)[0].place == 3
    assert advised(right, 8, 200, Sampling(block=10))[0].place is None


def test_the_luckiest_of_many_poor_sets_is_rarely_advised():
    """Every smaller set truly loses 2.5 points, but of 62 such sets one mostly seems to lose under 1."""
    sets = [each for size in range(1, 7) for each in itertools.combinations(range(6), size)]
    wrong = flattered = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = {each: rng.random(300) >= 0.025 * (len(each) < 6) for each in sets}
        verdict, best = advised(table.__getitem__, 6, 300)
        flattered += any(table[each].mean() >= 0.99 for each in best)
        wrong += verdict.place is not None and verdict.place < 5
    assert wrong <= 1 and flattered >= 15


def test_a_large_rig_is_searched_in_growing_steps():
    asked = set()
    verdict, best = advised(
        lambda cameras: asked.add(cameras) or quarters(200)(np.mod(cameras, 8)), 80, 200, most_sets=8
    )
    assert [len(each) for each in best] == sizes_of(80)[:-1] and len(best[verdict.place]) <= 5
    assert len(asked) < 1500


@pytest.mark.parametrize("repeats", [1, 5])
def test_a_block_spans_the_frames_that_show_one_scene(repeats):
    scenes = np.random.default_rng(0).uniform(0, 20, (200, 6, 2))
    assert block_length(list(scenes.repeat(repeats, axis=0))) == 2 * repeats - 1


def test_a_typed_name_wins_and_an_integer_is_a_number():
    names = ["1", "2", "03", "Door"]
    assert camera_numbers(["1", " 3", "door"], names) == [0, 2, 3]
    assert camera_numbers([1, 3], names) == [1, 3] and camera_numbers(["0"], names) == [0]
    for typed, said in (
        (["0", "1"], "all the cameras by name"),
        (["4"], "no camera '4'"),
        ([-1], "no camera -1"),
    ):
        with pytest.raises(InputError, match=said):
            camera_numbers(typed, names)
