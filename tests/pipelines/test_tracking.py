import motmetrics
import numpy as np
import pytest

from fewview_data.files.source import Source
from fewview_data.rigs.labels import positions
from fewview_data.rigs.published import WILDTRACK, read_people
from fewview_data.tracking import seconds_of, track


def crossing(times):
    return [np.array([(1.2 * now, 0.1 * now), (6 - 1.2 * now, 0.5 - 0.1 * now)]) for now in times]


def test_two_who_cross_keep_their_tracks_also_through_a_gap():
    times = np.arange(11) / 2
    found = crossing(times)
    found[8] = found[8][:1]
    assert [each.tolist() for each in track(times, found)] == [[1, 2]] * 8 + [[1]] + [[1, 2]] * 2


def test_a_long_absence_starts_a_new_track():
    here, nobody = np.zeros((1, 2)), np.empty((0, 2))
    tracks = track(np.arange(7.0), [nobody, here, nobody, nobody, nobody, nobody, here])
    assert np.concatenate(tracks).tolist() == [1, 2]


@pytest.mark.parametrize("step", [None, 0.04, 0.5], ids=["images", "time-lapse", "video"])
def test_the_pace_is_found_where_the_times_are_missing_or_too_close(step):
    found = crossing(np.arange(11) / 2)
    seconds = seconds_of(range(0, 11_000, 1000), [step and step * n for n in range(11)], found)
    assert 0.3 < seconds[1] <= 1
    assert {tuple(each) for each in track(seconds, found)} == {(1, 2)}


def test_wildtracks_people_are_followed(shared_data):
    frames = sorted(read_people(Source.open(shared_data("calibrated") / "Wildtrack"), WILDTRACK).items())[
        -60:
    ]
    rng, truth = np.random.default_rng(0), [positions(people) for _, people in frames]
    found = [rng.permutation(each[rng.random(len(each)) > 0.05]) for each in truth]
    found = [each + rng.normal(0, 0.1, each.shape) for each in found]
    scores = motmetrics.MOTAccumulator(auto_id=True)
    for (_, people), places, numbers in zip(frames, found, track(np.arange(60) / 2, found), strict=True):
        distances = motmetrics.distances.norm2squared_matrix(positions(people), places, 0.25)
        scores.update([int(person.name) for person in people], numbers, distances)
    assert motmetrics.metrics.create().compute(scores, metrics=["idf1"])["idf1"].item() > 0.85
