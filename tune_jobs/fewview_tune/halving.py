"""ASHA, with a league of its own for each kind of trial that may fairly be compared."""

from typing import Any

from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

METRIC = "validation"
PERCENT = "percent"
LEAGUE = "league"


class LeagueHalving(FIFOScheduler):
    """Stops the worse half at a quarter of each stage, and again at its half.

    One ASHA over all trials would stop every trial with few views, and compare one stage with another.
    """

    def __init__(self) -> None:
        super().__init__()
        self.leagues: dict[str, ASHAScheduler] = {}
        self.entered: set[tuple[str, str]] = set()

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        if not (name := result.get(LEAGUE)) or result["done"] or result[PERCENT] >= 100:
            return str(self.CONTINUE)
        if name not in self.leagues:
            self.leagues[name] = ASHAScheduler(
                PERCENT, METRIC, "max", max_t=99, grace_period=25, reduction_factor=2, stop_last_trials=False
            )
        if (name, trial.trial_id) not in self.entered:
            self.entered.add((name, trial.trial_id))
            self.leagues[name].on_trial_add(tune_controller, trial)
        return str(self.leagues[name].on_trial_result(tune_controller, trial, result))
