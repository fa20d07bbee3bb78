"""Which trial starts next. It knows nothing of Ray, and holds no state that the records do not."""

import itertools
import statistics
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from fewview_tune.spec import Setting, SweepSpec, setting_key
from fewview_tune.trials import Outcome, Trial


class TrialPlanner(Protocol):
    seeds: list[int]

    @property
    def base_values(self) -> Mapping[str, Any]:
        """The base recipe's own value of each key."""

    def trial(self, setting: Setting, seed: int) -> Trial:
        """Raises ValueError for a setting that cannot be trained."""


class SweepLog(Protocol):
    def save_trials(self, trials: list[Trial]) -> None: ...

    def save_outcome(self, trial: Trial, outcome: Outcome) -> None: ...


class Schedule:
    def __init__(
        self,
        spec: SweepSpec,
        planner: TrialPlanner,
        earlier: Iterable[Setting],
        outcomes: Mapping[str, Outcome],
    ) -> None:
        """`earlier` and `outcomes` are what former runs of the sweep sampled and found."""
        self.spec, self.planner = spec, planner
        kept = ("done", "stopped") if spec.asha else ("done",)
        self.outcomes = {name: outcome for name, outcome in outcomes.items() if outcome.status in kept}
        self.settings: dict[str, list[Trial]] = {}
        self.waiting: list[Trial] = []
        self.running: dict[str, Trial] = {}
        self.ready: set[str | None] = {None}
        self.points: dict[str, list[Setting]] = {setting_key(cell): [] for cell in spec.cells()}
        self.exhausted: set[str] = set()
        for setting in filter(self._still_searched, earlier) if spec.search else spec.cells():
            self._add(setting)

    @property
    def trials(self) -> list[Trial]:
        return [trial for trials in self.settings.values() for trial in trials]

    @property
    def finished(self) -> bool:
        """Nothing is left to start."""
        return not self.waiting and not self._open_cells()

    def take(self, log: SweepLog) -> Trial | None:
        """A trial that may start now."""
        while not (trial := self._startable(log)):
            # Points sampled while a shared stage holds everything up would all be blind guesses.
            if any(map(self._held_up, self.waiting)) or not (cells := self._open_cells()):
                return None
            self._sample(min(cells, key=lambda cell: len(self.points[setting_key(cell)])))
            log.save_trials(self.trials)
        self.waiting.remove(trial)
        self.running[trial.id] = trial
        return trial

    def finish(self, trial: Trial, outcome: Outcome, log: SweepLog) -> None:
        self.running.pop(trial.id, None)
        self.outcomes[trial.id] = outcome
        if outcome.status == "done":
            self.ready.add(trial.shared)
        log.save_outcome(trial, outcome)

    def is_judged(self, trial: Trial) -> bool:
        """ASHA judges a setting by its first seed: stopping only its unlucky seeds would flatter its mean."""
        return self.spec.asha and trial.seed == self.planner.seeds[0]

    def _startable(self, log: SweepLog) -> Trial | None:
        for trial in list(self.waiting):
            if self.spec.asha and not self.is_judged(trial):
                verdict = self.outcomes.get(self.settings[setting_key(trial.setting)][0].id)
                if not verdict:
                    continue
                if verdict.status == "stopped":
                    self.waiting.remove(trial)
                    self.finish(trial, Outcome(status="stopped"), log)
                    continue
            if not self._held_up(trial):
                return trial
        return None

    def _held_up(self, trial: Trial) -> bool:
        return trial.shared not in self.ready and any(
            other.shared == trial.shared for other in self.running.values()
        )

    def _add(self, setting: Setting) -> None:
        trials = [self.planner.trial(setting, seed) for seed in self.planner.seeds]
        self.settings[setting_key(setting)] = trials
        self.points[setting_key(self.spec.cell_of(setting))].append(setting)
        known = {*self.outcomes, *self.running, *(trial.id for trial in self.waiting)}
        self.waiting += [trial for trial in trials if trial.id not in known]

    def _still_searched(self, setting: Setting) -> bool:
        cell = setting_key(self.spec.cell_of(setting))
        return (
            cell in self.points
            and len(self.points[cell]) < self.spec.samples
            and setting_key(setting) not in self.settings
            and all(key in setting and space.holds(setting[key]) for key, space in self.spec.search.items())
        )

    def _open_cells(self) -> list[Setting]:
        return [
            cell
            for cell in (self.spec.cells() if self.spec.search else ())
            if len(self.points[key := setting_key(cell)]) < self.spec.samples and key not in self.exhausted
        ]

    def _sample(self, cell: Setting) -> None:
        """Add a new point: first the recipe's own values, so that there is a base to test against."""
        from fewview_tune.search import candidates

        spaces, points = self.spec.search, self.points[setting_key(cell)]
        own = {key: self.planner.base_values[key] for key in spaces}
        first = [own] if all(space.holds(own[key]) for key, space in spaces.items()) else []
        for point in itertools.chain(
            first, candidates(spaces, self._scored(points), len(points), self.spec.samples)
        ):
            if setting_key(cell | point) not in self.settings:
                try:
                    return self._add(cell | point)
                except ValueError:
                    continue  # Values that are each valid may not be valid together.
        self.exhausted.add(setting_key(cell))

    def _scored(self, points: list[Setting]) -> list[tuple[Setting, float]]:
        """Each finished point's mean merit. A stopped one counts as the worst."""
        scored, stopped = [], []
        for point in points:
            outcomes = [self.outcomes.get(trial.id) for trial in self.settings[setting_key(point)]]
            scores = [each.merit for each in outcomes if each and each.status == "done"]
            if len(scores) == len(outcomes):
                scored.append((point, statistics.fmean(scores)))
            elif outcomes[0] and outcomes[0].status == "stopped":
                stopped.append(point)
        worst = min((score for _, score in scored), default=0.0)
        return scored + [(point, worst - 1) for point in stopped]
