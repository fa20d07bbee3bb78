"""Running a schedule's trials on Ray Tune, in actors that are reused from one trial to the next.

Tune's own experiment folder is thrown away: it cannot take a widened grid, and the sweep's log can.
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.tune.search import Searcher

from fewview_tune.halving import LEAGUE, METRIC, PERCENT, LeagueHalving
from fewview_tune.schedule import Schedule, SweepLog
from fewview_tune.spec import setting_key
from fewview_tune.trials import Outcome, Trial, TrialFunction

CRASH_RETRIES = 3
WATCH_SECONDS = 10
_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Ctrl-C loses nothing, so it need not wait
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


def run_trials(
    schedule: Schedule,
    log: SweepLog,
    job: Callable[[Trial], TrialFunction],
    *,
    resources: dict[str, float],
    leader_resources: dict[str, float],
    at_once: int,
    explain: Callable[[BaseException], str],
    watch: Callable[[], None],
) -> None:
    """Run what is left of the schedule on the Ray that is connected.

    A trial that others must wait for, since it computes their shared stage, gets `leader_resources`.
    A trial whose process or node dies is started again; one that raises is recorded as failed, in the
    words of `explain`. `watch` is called now and then, and ends the sweep by raising.
    """
    source = _Source(schedule, log, job)
    trainable = tune.with_resources(
        tune.with_parameters(_run_job, explain=explain),
        lambda config: tune.PlacementGroupFactory([leader_resources if config.get("leads") else resources]),
    )
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, _ENVIRONMENT):
        tune.run(
            trainable,
            name="sweep",
            search_alg=source,
            scheduler=LeagueHalving(),
            callbacks=[_Recorder(source, explain, watch)],
            num_samples=-1,
            max_concurrent_trials=at_once,
            # A stopped trial's Ray Train workers end only with the process that started them.
            reuse_actors=schedule.spec.resources.workers == 1,
            max_failures=CRASH_RETRIES,
            raise_on_failed_trial=False,
            storage_path=folder,
            trial_dirname_creator=lambda trial: trial.trial_id,
            verbose=0,
        )


@dataclass
class _TuneReporter:
    league: str | None

    def validated(self, stage: str, share: float, score: float) -> None:
        if self.league:
            tune.report({LEAGUE: f"{self.league} {stage}", PERCENT: 100 * share, METRIC: score})

    def shared_is_ready(self) -> None:
        tune.report({"shared_is_ready": True})


def _run_job(config: dict[str, Any], explain: Callable[[BaseException], str]) -> None:
    started = time.monotonic()
    try:
        outcome = config["job"](_TuneReporter(config["league"]))
    except Exception as error:  # Catching it keeps the actor alive, and Tune does not retry the trial.
        outcome = Outcome(status="failed", error=explain(error))
    outcome.seconds = time.monotonic() - started
    tune.report({"outcome": outcome.model_dump_json()})


class _Source(Searcher):
    """Hands Tune the schedule's trials."""

    def __init__(self, schedule: Schedule, log: SweepLog, job: Callable[[Trial], TrialFunction]) -> None:
        super().__init__(metric=METRIC, mode="max")
        self.schedule, self.log, self.job = schedule, log, job
        self.unfinished: dict[str, Trial] = {}

    def suggest(self, trial_id: str) -> dict[str, Any] | str | None:
        schedule = self.schedule
        if not (trial := schedule.take(self.log)):
            return Searcher.FINISHED if schedule.finished else None
        self.unfinished[trial_id] = trial
        # A search tunes each cell of the grid on its own, so there the cells do not compete.
        cell = schedule.spec.cell_of(trial.setting) if schedule.spec.search else {}
        league = f"{trial.views} {setting_key(cell)}" if schedule.is_judged(trial) else None
        return {"job": self.job(trial), "league": league, "leads": trial.shared not in schedule.ready}

    def finish(self, trial_id: str, outcome: Outcome) -> None:
        if trial := self.unfinished.pop(trial_id, None):
            self.schedule.finish(trial, outcome, self.log)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The recorder does this, since only a callback is told what the error was."""

    def save(self, checkpoint_path: str) -> None:
        """The log has it all."""


class _Recorder(tune.Callback):
    def __init__(
        self, source: _Source, explain: Callable[[BaseException], str], watch: Callable[[], None]
    ) -> None:
        self.source, self.explain, self.watch = source, explain, watch
        self.watched = time.monotonic()

    def on_trial_result(self, trial: Any, result: dict[str, Any], **_: Any) -> None:
        if "outcome" in result:
            self.source.finish(trial.trial_id, Outcome.model_validate_json(result["outcome"]))
        elif "shared_is_ready" in result and (ours := self.source.unfinished.get(trial.trial_id)):
            self.source.schedule.ready.add(ours.shared)

    def on_trial_complete(self, trial: Any, **_: Any) -> None:
        self.source.finish(trial.trial_id, Outcome(status="stopped"))  # It ended without an outcome.

    def on_trial_error(self, trial: Any, **_: Any) -> None:
        self.source.finish(trial.trial_id, Outcome(status="failed", error=self.explain(trial.get_error())))

    def on_step_end(self, **_: Any) -> None:
        if time.monotonic() - self.watched > WATCH_SECONDS:
            self.watched = time.monotonic()
            self.watch()
