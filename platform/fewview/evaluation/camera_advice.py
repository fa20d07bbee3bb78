"""Which cameras to keep: the fewest that validation shows to lose little against the whole rig."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from fewview.evaluation.camera_search import BestOfSize, CameraSearch, Measured, sizes_of
from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.scoring import CameraSet, SampleBlock, Scorer
from fewview.evaluation.statistics import Estimate, estimate, folds
from fewview.runs.run import Findings
from fewview.runs.shipped import best_row

CONFIDENCE = 0.95
MARGIN = 1.0
"""The advised cameras' loss must be shown to be under `camera_loss` plus these points."""
VALUES_A_SIZE = 3e8
"""The feature values that the search may pass through the head for one size: a few seconds' work."""
MOST_AS_GOOD = 20
MOST_TIMES = 10_000
RANDOM_SETS = 4


@dataclass(frozen=True)
class Verdict:
    place: int | None
    """Of the advised size among the sizes. None where validation cannot tell."""
    hopeful: int | None = None
    """The place of a smaller size that may be enough, though it is not shown."""
    times: float | None = None
    """About how many times as many samples would tell."""


def is_enough(loss: Estimate, allowed: float, times: float = 1) -> bool:
    within = loss.score + loss.error / math.sqrt(times) <= allowed + 1e-9
    return within and loss.score + loss.reach(CONFIDENCE, times) <= allowed + MARGIN


def decide(held_out: Sequence[Estimate], at_best: Sequence[Estimate], allowed: float) -> Verdict:
    """For each size below the whole rig: its cross-validated loss, and that of its best set on all rows."""

    def smallest(times: float) -> int | None:
        for place, loss in enumerate(held_out):
            # A size that does well while the larger ones do not was lucky.
            larger = [each.score for each in held_out[place + 1 :]]
            if is_enough(loss, allowed, times) and sum(larger) <= allowed * len(larger):
                return place
        return None

    def all_lose(losses: Sequence[Estimate], times: float) -> bool:
        return all(loss.score - loss.reach(CONFIDENCE, times) > allowed for loss in losses)

    def needed(tells: Callable[[float], bool]) -> float | None:
        return next(filter(tells, np.geomspace(1, MOST_TIMES, 200)[1:].tolist()), None)

    place, hopeful = smallest(1), smallest(MOST_TIMES)
    if place is None and all_lose(at_best, 1):  # The search flatters the best sets, so then every set does.
        return Verdict(len(held_out))
    if place is None:
        times = needed(lambda times: smallest(times) is not None or all_lose(held_out, times))
        # A loss right at the limit is never decided. It is enough to know it to within the margin.
        times = times or needed(lambda times: held_out[-1].reach(CONFIDENCE, times) <= MARGIN / 2)
        return Verdict(None, hopeful, times or MOST_TIMES)
    if hopeful == place:
        return Verdict(place)
    return Verdict(place, hopeful, needed(lambda times: smallest(times) == hopeful))


def advise_cameras(evaluation: Evaluation) -> Findings:
    task = evaluation.task
    if "cameras" not in task.recipe.studies or not task.manifest.ordered:
        return {}
    name = best_row(evaluation.findings["results"], ["all"])["network"]
    network = next(each for each in evaluation.networks if each.name == name)
    scorer = network.validation.scorer
    cameras, values = scorer.samples.in_use, len(scorer.rows) * math.prod(scorer.network.feature_shape)
    search = CameraSearch(
        task,
        cameras,
        partial(_measure, scorer),
        folds(len(scorer.rows), scorer.sampling),
        lambda size: min(task.recipe.subsets, int(VALUES_A_SIZE / (values * size))),
    )
    found = []
    with evaluation.progress("Searching camera sets", len(sizes_of(len(cameras)))) as advance:
        for best in search.run():
            found.append(best)
            advance()
    return {"advice": _advice(network, search, found)}


def _advice(network: ScoredNetwork, search: CameraSearch, found: list[BestOfSize]) -> Findings:
    scorer, whole = network.validation.scorer, found[-1]
    allowed, rows = scorer.task.recipe.camera_loss, len(scorer.rows)
    lead = partial(estimate, scorer.task, sampling=scorer.sampling)
    every = search.counts(whole.ranked[0])
    held_out = [lead(whole.held_out, best.held_out) for best in found]
    at_best = [lead(every, search.counts(best.ranked[0])) for best in found]
    verdict = decide(held_out[:-1], at_best[:-1], allowed)
    place = len(found) - 1 if verdict.place is None else verdict.place
    chosen, *others = found[place].ranked
    near = [each for each in others if whole.ranked[0].score - each.score <= allowed + 1e-9]
    as_good = [
        each for each in near[:MOST_AS_GOOD] if lead(search.counts(chosen), search.counts(each)).low <= 0
    ]
    sizes = _on_test(network, found)
    for row, loss in zip(sizes[:-1], held_out, strict=False):
        row |= loss.as_loss(CONFIDENCE)
    return {
        "cameras": list(chosen.cameras),
        "certain": verdict.place is not None,
        "network": network.name,
        "samples": rows,
        "independent_samples": int(held_out[0].blocks),
        "allowed_loss": allowed,
        "as_good": [list(each.cameras) for each in as_good],
        "may_be_enough": None if verdict.hopeful is None else len(found[verdict.hopeful].ranked[0].cameras),
        "samples_needed": verdict.times and int(float(f"{verdict.times * rows:.2g}")),
        "sizes": sizes,
    }


def _on_test(network: ScoredNetwork, found: list[BestOfSize]) -> list[dict[str, Any]]:
    """A row for each size. Its test scores only show how the choice turned out, and decide nothing."""
    scorer, rng = network.test.scorer, np.random.default_rng(0)
    task, choices = scorer.task, [best.ranked[0] for best in found]
    drawn = [
        [
            tuple(sorted(rng.permutation(scorer.samples.in_use)[: len(each.cameras)].tolist()))
            for _ in range(RANDOM_SETS)
        ]
        for each in choices
    ]
    scorer.run([*(each.cameras for each in choices), *(cameras for sets in drawn for cameras in sets)], {}, 0)
    rows = []
    for best, choice, at_random in zip(found, choices, drawn, strict=True):
        counts = scorer.table([choice.cameras, *at_random])[:, :, choice.threshold]
        score, *random = task.score(counts.sum(axis=0, dtype=np.float64)).tolist()
        row = {"cameras": list(choice.cameras), "exhaustive": best.exhaustive, "validation": choice.score}
        rows.append(
            row
            | {
                "threshold": task.thresholds[choice.threshold],
                "score": score,
                "random": float(np.mean(random)),
            }
        )
    return rows


def _measure(scorer: Scorer, sets: list[CameraSet]) -> Measured:
    """The sets all have one size."""

    def measure(block: SampleBlock) -> tuple[np.ndarray, ...]:
        count, task = len(block.rows), block.task
        index = torch.arange(count).to(block.rows).repeat_interleave(len(sets))
        answers = block.answers(index, torch.tensor(sets).to(block.rows).repeat(count, 1))
        parts = [(task.counts(*answer), task.loss(*answer).cpu().numpy()) for answer in answers]
        counts, losses = (np.concatenate(part).astype(np.float32) for part in zip(*parts, strict=True))
        return counts.reshape(count, len(sets), *counts.shape[1:]), losses.reshape(count, len(sets))

    counts, losses = scorer.measure([measure])[0]
    return counts, losses
