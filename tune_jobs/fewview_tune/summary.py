"""From trials to figures: means over seeds, paired tests against the base setting, and the winners."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from scipy.special import stdtr

from fewview_tune.spec import Setting, setting_key
from fewview_tune.trials import Outcome, Trial

VIEWS = "views"
SUMMARY_COLUMNS = [
    *("seeds", "score", "deviation", "validation", "validation_deviation", "difference", "p_value"),
    *("base", "winner", "failed", "stopped", "pending"),
]


@dataclass(frozen=True)
class Winner:
    views: int
    setting: Setting
    validation: float
    score: float
    views_used: float
    """The mean number that its objective took, which differs from `views` for a policy such as `all`."""


@dataclass
class Results:
    """A sweep's tables at any moment of its course. Only finished trials enter a mean."""

    keys: list[str]
    planned: list[Trial]
    outcomes: Mapping[str, Outcome]
    base: Setting
    """The base recipe's own value of each key."""

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row per trial: its setting, its state, its objective's scores and each policy's test score."""
        rows = []
        for trial in self.planned:
            outcome = self.outcomes.get(trial.id)
            row = {"trial": trial.id, **trial.setting, "seed": trial.seed, "status": "pending"}
            if outcome:
                row |= outcome.model_dump(include={"status", "error", "seconds"})
                row |= {name: outcome.objective.get(name) for name in ("score", "validation")}
                row |= {f"{each['network']}.{each['policy']}": each["score"] for each in outcome.results}
            rows.append(row)
        first = ["trial", *self.keys, "seed", "status", "score", "validation", "error", "seconds"]
        kinds = {"score": float, "validation": float, "seconds": float, "error": "str"}
        return self._frame(rows, first).astype(kinds)

    @cached_property
    def policies(self) -> pd.DataFrame:
        """A row per setting, network and policy, with the mean of each figure that the trials gave."""
        rows = []
        for number, trials in enumerate(self._settings):
            given = pd.DataFrame([row for outcome in self._done(trials).values() for row in outcome.results])
            if given.empty:
                continue
            given = given.rename(columns={VIEWS: "views_used"})
            for (network, policy), group in given.groupby(["network", "policy"], sort=False):
                row = {"setting": number, **trials[0].setting, "network": network, "policy": policy}
                row |= {"seeds": len(group), "deviation": group["score"].std()}
                rows.append(group.select_dtypes("number").mean().to_dict() | row)
        first = ["setting", *self.keys, "network", "policy", "seeds", "score", "deviation", "validation"]
        return self._frame(rows, first)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per setting: its objective over the seeds, and its paired difference from the base."""
        winners = [winner.setting for winner in self.winners]
        bases = {views: self._base_of(views) for views in {trial.views for trial in self.planned}}
        rows = []
        for number, trials in enumerate(self._settings):
            base = bases[trials[0].views]
            scores, validation = self._figure(trials, "score"), self._figure(trials, "validation")
            differences = (scores - self._figure(base, "score")).dropna()
            states = [outcome.status for trial in trials if (outcome := self.outcomes.get(trial.id))]
            rows.append(
                {"setting": number, **trials[0].setting, "seeds": len(scores)}
                | {"score": scores.mean(), "deviation": scores.std()}
                | {"validation": validation.mean(), "validation_deviation": validation.std()}
                | {"difference": math.nan if trials is base else differences.mean()}
                | {"p_value": math.nan if trials is base else paired_p_value(differences)}
                | {"base": trials is base, "winner": trials[0].setting in winners}
                | {"failed": states.count("failed"), "stopped": states.count("stopped")}
                | {"pending": len(trials) - len(states)}
            )
        return self._frame(rows, ["setting", *self.keys, *SUMMARY_COLUMNS])

    @cached_property
    def winners(self) -> list[Winner]:
        """For each view count, the best on validation among the settings whose every seed finished."""
        best: dict[int, Winner] = {}
        merits: dict[int, float] = {}
        for trials in self._settings:
            if len(self._done(trials)) == len(trials):
                validation, score, used = (
                    float(self._figure(trials, name).mean()) for name in ("validation", "score", VIEWS)
                )
                views = trials[0].views
                merit = pd.Series([done.merit for done in self._done(trials).values()]).mean()
                if views not in best or merit > merits[views] + 1e-9:
                    merits[views] = merit
                    best[views] = Winner(views, trials[0].setting, validation, score, used)
        return [best[views] for views in sorted(best)]

    @property
    def best(self) -> Winner | None:
        """The best of the winners on validation; of equals, the one with fewest views."""
        return max(self.winners, key=lambda winner: round(winner.validation, 9), default=None)

    @cached_property
    def _settings(self) -> list[list[Trial]]:
        settings: dict[str, list[Trial]] = {}
        for trial in self.planned:
            settings.setdefault(setting_key(trial.setting), []).append(trial)
        return list(settings.values())

    def _done(self, trials: list[Trial]) -> dict[int, Outcome]:
        found = {trial.seed: self.outcomes.get(trial.id) for trial in trials}
        return {seed: outcome for seed, outcome in found.items() if outcome and outcome.status == "done"}

    def _figure(self, trials: list[Trial], name: str) -> pd.Series:
        return pd.Series(
            {seed: each.objective[name] for seed, each in self._done(trials).items()}, dtype=float
        )

    def _base_of(self, views: int) -> list[Trial]:
        """The first setting nearest to the recipe's own, at this view count unless only that is swept."""
        peers = [trials for trials in self._settings if trials[0].views == views]
        return max(
            peers if len(peers) > 1 else self._settings,
            key=lambda trials: sum(trials[0].setting[key] == value for key, value in self.base.items()),
        )

    def _frame(self, rows: list[dict[str, Any]], first: list[str]) -> pd.DataFrame:
        for key in self.keys:  # A Parquet column has one type, so lists and mixtures become text.
            kinds = {type(trial.setting[key]) for trial in self.planned}
            if not (kinds <= {int, float} or kinds in ({str}, {bool})):
                rows = [row | {key: as_text(row[key])} for row in rows]
        frame = pd.DataFrame(rows)
        return frame.reindex(columns=first + [name for name in frame.columns if name not in first])


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def paired_p_value(differences: pd.Series) -> float:
    """Student's two-sided paired test. Differences that do not vary leave it undefined."""
    if len(differences) < 2 or not (spread := differences.sem()) > 1e-9:
        return math.nan
    return float(2 * stdtr(len(differences) - 1, -abs(differences.mean() / spread)))
