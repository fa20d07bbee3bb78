"""Filling in the keys that are null, on validation."""

import itertools
from collections.abc import Sequence
from typing import Any

from fewview.config.transmit import TransmitKeys
from fewview.transmission.evaluation.scoring import SchemeScorer
from fewview.transmission.evaluation.tradeoffs import likely_loss, rank
from fewview.transmission.link.costs import costs_of

CANDIDATES: dict[str, Sequence[Any]] = {
    "high_entropy": (False, True),
    "importance": ("saliency", "entropy"),
    "enhance_above": (90.0, 70.0, 50.0, 0.0),
    "drop_below": (0.0, 10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0, 90.0, 100.0),
    "whole_above": (100.0, 95.0, 90.0, 80.0, 70.0, 60.0, 40.0, 20.0, 0.0),
    "sure": (0.0, 0.5, 0.7, 0.8, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999, 1.0),
    "unsure": (0.0, 0.5, 0.7, 0.9, 1.0),
}


def _open(keys: TransmitKeys, *names: str) -> list[TransmitKeys]:
    """Every way to fill those of the keys that are null."""
    names = tuple(name for name in names if getattr(keys, name) is None)
    choices = itertools.product(*(CANDIDATES[name] for name in names))
    return [keys.at(**dict(zip(names, values, strict=True))) for values in choices]


class Chooser:
    def __init__(self, validation: SchemeScorer) -> None:
        self.validation = validation

    def for_pooling(self, keys: TransmitKeys) -> TransmitKeys:
        """The paper's schemes share all thresholds, so `hr` and `enhanced` send the same messages."""
        for name, scheme, fixed in (
            ("high_entropy", "hr", {"importance": "entropy"}),
            ("importance", "hr", {}),
            ("enhance_above", "enhanced", {}),
        ):
            if len(options := _open(keys, name)) > 1:
                merits = [self._merit(scheme, option.at(**fixed)) for option in options]
                keys = options[merits.index(max(merits))]
        return self._cheapest("enhanced", _open(keys, "drop_below", "whole_above"))

    def for_selective(self, keys: TransmitKeys) -> TransmitKeys:
        return self._cheapest("selective", _open(keys, "sure", "unsure"))

    def _merit(self, scheme: str, keys: TransmitKeys) -> tuple[float, float]:
        """Over every T1, with small views alone. Choosing at one T1 would fit the validation split's luck."""
        plays = [
            self.validation.play(scheme, keys.at(drop_below=least, whole_above=100))
            for least in CANDIDATES["drop_below"]
        ]
        return sum(played.correct.sum() for played in plays), -sum(played.loss for played in plays)

    def _cheapest(self, scheme: str, options: list[TransmitKeys]) -> TransmitKeys:
        if len(options) == 1:
            return options[0]
        full = self.validation.play("full", options[0]).correct

        def place(keys: TransmitKeys) -> tuple[float, float]:
            played = self.validation.play(scheme, keys)
            return rank(
                likely_loss(played.correct, full), costs_of(played.usage, keys)["joules"], keys.tolerance
            )

        return min(options, key=place)
