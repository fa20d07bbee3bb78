"""Searches, run without Ray against functions whose optimum is known."""

import statistics

import pytest

from fewview_tune.schedule import Schedule
from fewview_tune.spec import SweepSpec, setting_key
from fewview_tune.trials import Outcome, Trial


class Bench:
    def __init__(self, score, **base_values):
        self.score, self.base_values, self.seeds = score, base_values, [0, 1]
        self.trials, self.outcomes, self.ran = [], {}, []

    def trial(self, setting, seed):
        if setting.get("n") == 3:
            raise ValueError("3 cannot be trained")
        return Trial(id=f"{setting_key(setting)}{seed}", setting=setting, seed=seed, views=2)

    def save_trials(self, trials):
        self.trials = trials

    def save_outcome(self, trial, outcome):
        self.outcomes[trial.id] = outcome

    def run(self, **document):
        spec = SweepSpec.model_validate(document)
        schedule = Schedule(spec, self, [trial.setting for trial in self.trials], self.outcomes)
        while trial := schedule.take(self):
            self.ran.append(trial)
            schedule.finish(
                trial, Outcome(status="done", objective={"validation": self.score(trial.setting)}), self
            )
        assert schedule.finished
        return [trial.setting for trial in schedule.trials if trial.seed == 0]


def test_a_search_starts_at_the_base_and_closes_in_on_the_optimum():
    points = Bench(lambda s: -abs(s["x"] - 0.8), x=0.1).run(search={"x": {"uniform": [0, 1]}}, samples=40)
    assert len(points) == 40 and points[0] == {"x": 0.1}
    # Blind sampling would leave a median distance of 0.3.
    assert statistics.median(abs(point["x"] - 0.8) for point in points[20:]) < 0.15


def test_each_kind_of_space_stays_inside_itself_for_each_cell_of_the_grid():
    search = {"lr": {"log-uniform": [1e-6, 1]}, "n": {"int": [1, 4]}, "c": {"choice": [[0, 1], "all"]}}
    points = Bench(lambda s: 0, lr=5, n=None, c=None).run(grid={"g": ["a", "b"]}, search=search, samples=15)
    assert [point["g"] for point in points].count("a") == 15 and len(points) == 30
    assert all(1e-6 <= point["lr"] <= 1 for point in points)
    assert statistics.median(point["lr"] for point in points) < 0.1
    assert {point["n"] for point in points} == {1, 2, 4}
    assert {str(point["c"]) for point in points} == {"[0, 1]", "all"}


def test_more_samples_keep_the_earlier_ones_and_a_small_space_ends_early():
    bench = Bench(lambda s: s["x"], x=2)
    first = bench.run(search={"x": {"uniform": [0, 1]}}, samples=4)
    assert bench.run(search={"x": {"uniform": [0, 1]}}, samples=6)[:4] == first
    assert len(bench.ran) == 12
    small = Bench(lambda s: s["x"], x=2).run(search={"x": {"integer": [0, 2]}}, samples=8)
    assert sorted(point["x"] for point in small) == [0, 1, 2]


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ({"grid": {"a": []}}, "one or more values"),
        ({"grid": {"a": [1, 1]}}, "each given once"),
        ({"grid": {"seed": [1, 2]}}, "seeds: N"),
        ({"grid": {"a": [1]}, "search": {"a": {"choice": [1]}}}, "more than one of"),
        ({"search": {"a": {"uniform": [1, 0]}}}, "lower end first"),
        ({"search": {"a": {"loguniform": [0, 1]}}}, "above 0"),
        ({"seeds": 0}, "1 or more"),
        ({"seeds": 10**12}, "limit of 10,000"),
        ({"grid": {key: list(range(100)) for key in "abcdefgh"}}, "limit of 10,000"),
    ],
)
def test_a_sweep_that_cannot_be_meant_is_refused(document, cause):
    with pytest.raises(ValueError, match=cause):
        SweepSpec.model_validate(document)
