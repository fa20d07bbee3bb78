"""The Tune driver on a real Ray, with toy trials whose best setting is known."""

import os
import signal
import time
from collections import Counter

import pytest

from fewview_tune.driver import run_trials
from fewview_tune.schedule import Schedule
from fewview_tune.spec import SweepSpec, setting_key
from fewview_tune.trials import Outcome, Trial

pytestmark = pytest.mark.usefixtures("ray_cluster")


class Toy:
    """Planner and log in one. `work(trial's setting, seed, reporter)` gives the score."""

    def __init__(self, work, shared=False):
        self.work, self.shared = work, shared
        self.base_values = {"x": -1}
        self.outcomes, self.saved = {}, []

    def trial(self, setting, seed):
        shared = f"seed {seed}" if self.shared else None
        name = f"{setting_key(setting)} {seed}"
        return Trial(id=name, setting=setting, seed=seed, views=setting.get("views", 2), shared=shared)

    def job(self, trial):
        work = self.work

        def run(reporter):
            score = work(trial.setting, trial.seed, reporter)
            return Outcome(status="done", objective={"validation": score, "score": score, "pid": os.getpid()})

        return run

    def save_trials(self, trials):
        self.saved = trials

    def save_outcome(self, trial, outcome):
        self.outcomes[trial.id] = outcome

    def sweep(self, at_once=2, **document):
        spec = SweepSpec.model_validate(document)
        self.seeds = spec.seed_list(0)
        schedule = Schedule(spec, self, [trial.setting for trial in self.saved], self.outcomes)
        run_trials(
            schedule,
            self,
            self.job,
            resources={"CPU": 1},
            leader_resources={"CPU": 1},
            at_once=at_once,
            explain=repr,
            watch=lambda: None,
        )
        return [(trial, self.outcomes[trial.id]) for trial in schedule.trials]


def test_errors_are_rows_crashes_are_retried_and_a_rerun_does_only_what_is_missing(tmp_path):
    def work(setting, seed, reporter):
        x = setting["x"]
        first = not list(tmp_path.glob(f"{x} *"))
        (tmp_path / f"{x} {time.time_ns()}").touch()
        if x == 1 and first:
            raise RuntimeError("bad luck")
        if x == 2 and first:
            os.kill(os.getpid(), signal.SIGKILL)
        return 10 * x

    toy = Toy(work)
    outcomes = [outcome for _, outcome in toy.sweep(grid={"x": list(range(8))})]
    assert [outcome.status for outcome in outcomes] == ["done", "failed"] + ["done"] * 6
    assert "bad luck" in outcomes[1].error
    assert len({outcome.objective.get("pid") for outcome in outcomes} - {None}) <= 3  # actors are reused

    outcomes = [outcome for _, outcome in toy.sweep(grid={"x": list(range(9))}, at_once=1)]
    assert [outcome.objective["score"] for outcome in outcomes] == list(range(0, 90, 10))
    starts = Counter(int(path.name.split()[0]) for path in tmp_path.iterdir())
    assert starts == dict.fromkeys(range(9), 1) | {1: 2, 2: 2}


def test_a_shared_stage_is_computed_once(tmp_path):
    def work(setting, seed, reporter):
        if not (tmp_path / str(seed)).exists():
            time.sleep(0.7)
            with (tmp_path / str(seed)).open("a") as file:
                file.write("x")
        reporter.shared_is_ready()
        return 0

    found = Toy(work, shared=True).sweep(grid={"x": [0, 1, 2]}, seeds=1)
    assert [outcome.status for _, outcome in found] == ["done"] * 3
    assert (tmp_path / "0").read_text() == "x"


def test_asha_stops_poor_settings_whole_and_only_against_equal_view_counts():
    def work(setting, seed, reporter):
        score = 100 * setting["views"] - setting["x"]
        for share in (1 / 3, 2 / 3, 1):
            reporter.validated("selector", share, score)
        return score

    found = Toy(work).sweep(grid={"views": [4, 2], "x": [0, 1, 2]}, seeds=2, asha=True, at_once=1)
    for trial, outcome in found:
        assert outcome.status == ("done" if trial.setting["x"] == 0 else "stopped")
