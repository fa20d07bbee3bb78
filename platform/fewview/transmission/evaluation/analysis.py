"""Result rows for any keys: choices are made on validation, and then scored on the split asked for."""

from functools import cache
from typing import Any

import numpy as np

from fewview.config.transmit import CHOSEN, TransmitKeys
from fewview.evaluation.evaluator import Evaluation
from fewview.evaluation.statistics import Estimate, estimate, share_interval
from fewview.transmission.evaluation.measurements import MeasuredViews
from fewview.transmission.evaluation.scoring import SchemeScorer
from fewview.transmission.evaluation.thresholds import Chooser
from fewview.transmission.evaluation.tradeoffs import likely_loss
from fewview.transmission.link.costs import costs_of
from fewview.transmission.link.schemes import SCHEMES
from fewview_base.spacing import evenly_spaced

SCALE_VIEWS = 1200
_JUDGING = ("importance", "high_entropy")
READS = {
    "full": (),
    "baseline": (),
    "weighted": _JUDGING,
    "hr": (*_JUDGING, "drop_below", "whole_above"),
    "lr": (*_JUDGING, "enhance_above"),
    "enhanced": (*_JUDGING, "drop_below", "whole_above", "enhance_above"),
    "selective": ("sure", "unsure"),
}
"""The chosen keys that each scheme depends on."""


def _only(keys: TransmitKeys, scheme: str) -> TransmitKeys:
    return keys.at(**{name: None for name in CHOSEN if name not in READS[scheme]})


class Analysis:
    def __init__(self, evaluation: Evaluation) -> None:
        self.task, (network,) = evaluation.task, evaluation.networks
        home = network.validation.scorer
        rows = home.samples.split("train") if len(home.samples.split("train")) else home.rows
        some = rows[evenly_spaced(max(1, SCALE_VIEWS // len(home.samples.in_use)), len(rows))]
        self.validation, self.scored = (
            SchemeScorer(
                MeasuredViews(split.name, split.model, split.scorer, split.scorer.rows, evaluation.progress),
                MeasuredViews("train", split.model, home, some, evaluation.progress),
            )
            for split in (network.validation, network.test)
        )
        self.schemes = SCHEMES if network.test.model.selector else SCHEMES[:-1]
        # The points of a sweep have most of their rows in common.
        chooser = Chooser(self.validation)
        self._for_pooling, self._for_selective = cache(chooser.for_pooling), cache(chooser.for_selective)
        self._row = cache(self._new_row)

    def chosen(self, keys: TransmitKeys) -> TransmitKeys:
        found = self._for_pooling(_only(keys, "enhanced"))
        asking = self._for_selective(_only(keys, "selective")) if "selective" in self.schemes else keys
        return found.at(sure=asking.sure, unsure=asking.unsure)

    def rows(self, keys: TransmitKeys) -> list[dict[str, Any]]:
        """For keys with nothing left to choose."""
        return [self.row(scheme, keys) for scheme in self.schemes]

    def row(self, scheme: str, keys: TransmitKeys) -> dict[str, Any]:
        return dict(self._row(scheme, _only(keys, scheme)))

    def lead(self, correct: np.ndarray, rival: np.ndarray) -> Estimate:
        counts = (np.column_stack([part, np.ones(len(part))]) for part in (correct, rival))
        return estimate(self.task, *counts)

    def _new_row(self, scheme: str, keys: TransmitKeys) -> dict[str, Any]:
        played, held_out = self.scored.play(scheme, keys), self.validation.play(scheme, keys)
        score = 100 * float(played.correct.mean())
        low, high = share_interval(score, len(played.correct))
        lead = self.lead(played.correct, self.scored.play("full", keys).correct)
        held_out_costs = costs_of(held_out.usage, keys)
        setting = {name: getattr(keys, name) for name in READS[scheme]}
        if keys.importance != "entropy":
            setting.pop("high_entropy", None)
        return (
            {"network": "fixed", "policy": scheme}
            | played.views
            | {"score": score, "low": low, "high": high}
            | lead.as_row("against_full")
            | costs_of(played.usage, keys)
            | {
                "validation": 100 * float(held_out.correct.mean()),
                "validation_loss": likely_loss(held_out.correct, self.validation.play("full", keys).correct),
                "validation_joules": held_out_costs["joules"],
                "validation_latency_ms": held_out_costs["latency_ms"],
                "setting": setting,
                "note": " ".join(f"{name}={_shown(value)}" for name, value in setting.items()),
            }
        )


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
