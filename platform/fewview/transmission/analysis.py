"""Result rows for any keys: choices are made on validation, and then scored on the split asked for."""

from functools import cache
from typing import Any

import numpy as np

from fewview.config.transmit import CHOSEN, TransmitKeys
from fewview.evaluation.statistics import Estimate, estimate, share_interval
from fewview.runs.context import Workshop
from fewview.runs.run import Run
from fewview.transmission.choosing import Chooser
from fewview.transmission.costs import costs_of
from fewview.transmission.measures import Views
from fewview.transmission.schemes import SCHEMES
from fewview.transmission.scoring import SchemeScorer
from fewview.transmission.tradeoffs import likely_loss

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
    """`home` has the training and validation splits, which `shop` may lack."""

    def __init__(self, run: Run, shop: Workshop, home: Workshop, split: str) -> None:
        self.shop = shop
        rows = home.samples.split("train")
        count = max(1, SCALE_VIEWS // len(home.samples.in_use))
        some = rows[np.unique(np.linspace(0, len(rows) - 1, count).astype(int))]
        model = shop.models.load(run, "fixed")
        training = Views(home, model, some, "train")
        self.validation = SchemeScorer(
            Views(home, model, home.samples.split("validation"), "validation"), training
        )
        if (final := shop.models.scored_on(split, run, "fixed", model)) is not model:
            model, training = final, Views(home, final, some, "train")
        self.scored = SchemeScorer(Views(shop, model, shop.samples.split(split), split), training)
        self.schemes = SCHEMES if model.selector else SCHEMES[:-1]
        # The points of a sweep have most of their rows in common.
        chooser = Chooser(self.validation)
        self._row, self._for_pooling, self._for_selective = (
            cache(self._new_row),
            cache(chooser.for_pooling),
            cache(chooser.for_selective),
        )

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
        return estimate(self.shop.task, *counts)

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
            | {"against_full": lead.score, "against_full_low": lead.low, "against_full_high": lead.high}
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
