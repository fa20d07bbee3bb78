"""Every policy on one network: choices are made on validation, and then scored on the split asked for."""

import itertools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewview.evaluation.adaptive import VIEW_LIMITS, Adaptive, Prefixes
from fewview.evaluation.scoring import CameraSet, Outcomes, Scorer
from fewview.evaluation.statistics import Estimate, estimate
from fewview.evaluation.subsets import Subsets
from fewview.runs.cache import FeatureCache, network_key
from fewview.runs.context import Workshop
from fewview.runs.features import Encoder
from fewview.runs.models import Model
from fewview.selection.rollout import Policy

ORACLES = ("dataset_oracle", "instance_oracle")
SEARCHED = ("validation_best", *ORACLES)
NOT_RIVALS = ("all", "random", "selector", "adaptive", *ORACLES)
"""Every other policy is a baseline, which is tested against the selector."""
MOST_PAIRS = 500


@dataclass(frozen=True)
class Subject:
    """One model on one split."""

    shop: Workshop
    model: Model
    split: str
    next_best: dict[str, Policy] = field(default_factory=dict)
    depth_note: str = ""

    def scorer(self) -> Scorer:
        shop, network = self.shop, self.model.network
        rows = shop.samples.split(self.split)
        encoder = Encoder(network, shop.samples, shop.device)
        cache = FeatureCache(encoder, rows, network_key(network, shop.recipe), shop.recipe.cache_gb)
        return Scorer(shop, network, cache, rows)

    def policies(self) -> dict[str, Policy]:
        if not self.shop.manifest.ordered:
            return {}
        learnt: dict[str, Policy] = {"selector": self.model.policy} if self.model.selector else {}
        return learnt | self.shop.task.baselines(self.shop.samples) | self.next_best


class Study:
    def __init__(self, name: str, validation: Subject, scored: Subject) -> None:
        self.name, self.shop, self.task = name, scored.shop, scored.shop.task
        self.held_out, self.subject = validation, scored
        recipe, cameras = self.shop.recipe, self.shop.samples.in_use
        self.subsets = Subsets(cameras, recipe.views, recipe.subsets)
        self.pairs = list(itertools.combinations_with_replacement(cameras, 2))
        if not self.shop.manifest.ordered or len(self.pairs) > MOST_PAIRS:
            self.pairs = []

        on_validation, self.validation = self._play(validation, [])
        reference = self.validation["random"].best_threshold(self.task)
        chosen = self.subsets.best_sets(on_validation, reference) if self.shop.manifest.ordered else {}
        self.validation |= self._search(on_validation, chosen, reference)
        self.thresholds = {
            policy: found.best_threshold(self.task) for policy, found in self.validation.items()
        }
        self.thresholds |= dict.fromkeys(ORACLES, reference)  # the one that their search was scored at

        self.scorer, self.outcomes = self._play(scored, [_distinct(pair) for pair in self.pairs])
        self.outcomes |= self._search(self.scorer, chosen, reference)
        self.thresholds = dict.fromkeys(self.outcomes, reference) | self.thresholds
        self.validation_scorer = on_validation
        self.adaptive = self._adapt() if "adaptive" in recipe.studies else None

    def _adapt(self) -> Adaptive | None:
        if "selector" not in self.outcomes or not self.task.confidence:
            return None
        views = min(len(self.shop.samples.in_use), VIEW_LIMITS[-1])
        threshold = self.thresholds["adaptive"] = self.thresholds["selector"]
        adaptive = Adaptive(
            Prefixes.play(self.validation_scorer, self.held_out.model.policy, views),
            Prefixes.play(self.scorer, self.subject.model.policy, views),
            threshold,
        )
        self.validation["adaptive"], self.outcomes["adaptive"] = adaptive.validation, adaptive.outcomes
        return adaptive

    def _play(self, subject: Subject, more: list[CameraSet]) -> tuple[Scorer, dict[str, Outcomes]]:
        shop, scorer = subject.shop, subject.scorer()
        sets = [tuple(shop.samples.in_use), *self.subsets.sets, *more]
        with shop.progress(
            f"Scoring {self.name} on {subject.split}", len(shop.team.share(scorer.rows))
        ) as advance:
            played = scorer.run(sets, subject.policies(), shop.recipe.views, advance)
        return scorer, {"all": scorer.all_views(), "random": self.subsets.random(scorer)} | played

    def _search(self, scorer: Scorer, chosen: dict[int, CameraSet], threshold: int) -> dict[str, Outcomes]:
        subsets, found = self.subsets, {}
        if chosen:
            found["validation_best"] = subsets.fixed(scorer, chosen)
            found["dataset_oracle"] = subsets.fixed(scorer, subsets.best_sets(scorer, threshold))
        return found | {"instance_oracle": subsets.instance_oracle(scorer, threshold)}

    def counts(self, policy: str) -> np.ndarray:
        """[R, C] at the policy's threshold."""
        return self.outcomes[policy].per_sample[:, self.thresholds[policy]]

    def rows(self) -> list[dict[str, Any]]:
        task, rows = self.task, []
        for policy in sorted(self.outcomes, key=lambda policy: policy in ORACLES):
            outcomes = self.outcomes[policy]
            threshold, counts = self.thresholds[policy], self.counts(policy)
            score, validation = estimate(task, counts), self.validation.get(policy)
            row = {"network": self.name, "policy": policy, "views": outcomes.mean_views, "score": score.score}
            row |= {"low": score.low, "high": score.high, "threshold": task.thresholds[threshold]}
            if validation:
                row["validation"] = validation.score(task, threshold)
            if policy != "random":
                row |= _difference("gain", "p_value", estimate(task, counts, self.counts("random")))
            if "selector" in self.outcomes and policy not in NOT_RIVALS:
                row |= _difference("lead", "lead_p_value", estimate(task, self.counts("selector"), counts))
            rows.append(row | task.details(counts.sum(axis=0)) | {"note": self._note(policy)})
        return rows

    def _note(self, policy: str) -> str:
        if policy == "adaptive" and self.adaptive:
            return self.adaptive.note
        notes = ["uses the labels"] * (policy in ORACLES)
        notes += [self.subject.depth_note] * (policy in self.subject.next_best)
        if not self.subsets.exhaustive:
            notes += ["greedy search"] * (policy in SEARCHED) + ["sampled"] * (policy == "random")
        return ", ".join(notes)

    def first_cameras(self) -> list[int]:
        """The initial cameras, best first, by the selector's score from each on validation."""
        policy = "selector" if "selector" in self.validation else "random"
        found = self.validation[policy]
        scores = {
            first: float(self.task.score(found.counts[played, first, self.thresholds[policy]].sum(axis=0)))
            for first, played in enumerate(found.played.T)
            if played.any()
        }
        return sorted(scores, key=lambda first: -scores[first])

    def matrices(self) -> dict[str, Any]:
        """The paper's Fig. 7: each pair of cameras' score, and how often each second follows each first."""
        if not self.pairs:
            return {}
        count, available = self.shop.manifest.camera_count, self.scorer.available
        scores: list[list[float | None]] = [[None] * count for _ in range(count)]
        table = self.scorer.table([_distinct(pair) for pair in self.pairs])[:, :, self.thresholds["random"]]
        for place, (one, other) in enumerate(self.pairs):
            if (both := available[:, one] & available[:, other]).any():
                scores[one][other] = scores[other][one] = float(
                    self.task.score(table[both, place].sum(axis=0))
                )
        matrices: dict[str, Any] = {"pairs": scores}
        if "selector" in self.outcomes and self.shop.recipe.views > 1:
            cameras = self.outcomes["selector"].cameras
            assert cameras is not None
            taken = (cameras[:, :, 1, None] == np.arange(count)).sum(axis=0)
            matrices["policy"] = (100 * taken / np.maximum(taken.sum(axis=1, keepdims=True), 1)).tolist()
        return matrices


def _difference(name: str, test: str, found: Estimate) -> dict[str, float]:
    return {name: found.score, f"{name}_low": found.low, f"{name}_high": found.high, test: found.p_value}


def _distinct(pair: tuple[int, ...]) -> CameraSet:
    return tuple(sorted(set(pair)))
