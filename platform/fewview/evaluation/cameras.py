"""Which cameras to keep: rank them by use on validation, then shut the others off (Fig. 10)."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.scoring import CameraSet, PolicyScores, SampleBlock, Scorer
from fewview.evaluation.statistics import estimate
from fewview.runs.run import Findings
from fewview.selection.rollout import Policy
from fewview.tasks.base import Task

RANDOM_HALVES = 8
MOST_SIZES = 20


def rank_cameras(evaluation: Evaluation) -> Findings:
    task = evaluation.task
    wanted = [each for each in evaluation.networks if "selector" in each.test.scores]
    wanted *= "cameras" in task.recipe.studies
    return {"networks": {network.name: {"cameras": _ranked(task, network)} for network in wanted}}


def _ranked(task: Task, study: ScoredNetwork) -> Findings:
    recipe, in_use = task.recipe, study.test.scorer.samples.in_use
    use = camera_use(study.validation.scores["selector"])
    starts = study.first_cameras()
    ranking = sorted(in_use, key=lambda camera: (-use[camera], [*starts, camera].index(camera)))
    half = math.ceil(len(in_use) / 2)
    sizes = sorted({half, *np.geomspace(1, len(in_use), MOST_SIZES * 2).round().astype(int).tolist()})
    kept = [tuple(sorted(ranking[:size])) for size in sizes]
    rng = np.random.default_rng(0)
    halves = [tuple(sorted(rng.permutation(in_use)[:half].tolist())) for _ in range(RANDOM_HALVES)]

    on_validation = _with_only(study.validation.scorer, study.validation.model.policy, kept, recipe.views)
    scored = _with_only(study.test.scorer, study.test.model.policy, [*kept, *halves], recipe.views)
    rows: list[dict[str, Any]] = []
    for cameras, (held_out, held_out_all), (found, every) in zip(kept, on_validation, scored, strict=False):
        threshold = held_out.best_threshold(task)
        counts = found.per_sample[:, threshold]
        loss = estimate(task, study.counts("selector"), counts)
        rows.append(
            {
                "cameras": list(cameras),
                "views": found.mean_views,
                "score": found.score(task, threshold),
                "loss": loss.score,
                "loss_low": loss.low,
                "loss_high": loss.high,
                "validation": held_out.score(task, threshold),
                "all_score": every.score(task, held_out_all.best_threshold(task)),
            }
        )
    threshold = on_validation[sizes.index(half)][0].best_threshold(task)
    at_random = [found.score(task, threshold) for found, _ in scored[len(kept) :]]
    # Every larger set must do too: a small one that scores well among poorer neighbours is luck.
    short = [
        place
        for place, row in enumerate(rows)
        if rows[-1]["validation"] - row["validation"] > recipe.camera_loss
        or len(row["cameras"]) < recipe.views
    ]
    return {
        "ranking": ranking,
        "use": use.tolist(),
        "kept": rows,
        "allowed_loss": recipe.camera_loss,
        "advised": rows[max(short, default=-1) + 1]["cameras"],
        "half": {
            "cameras": half,
            "all": rows[-1]["score"],
            "ranked": rows[sizes.index(half)]["score"],
            "random": float(np.mean(at_random)),
            "random_scores": at_random,
        },
    }


def camera_use(selector: PolicyScores) -> np.ndarray:
    """[N] each camera's percentage of the selector's choices. Initial views are not its choices."""
    assert selector.cameras is not None
    chosen = selector.cameras[selector.played][:, 1:]
    taken = np.bincount(chosen[chosen >= 0], minlength=selector.played.shape[1])
    return 100 * taken / max(taken.sum(), 1)


def _with_only(
    scorer: Scorer, policy: Policy, sets: Sequence[CameraSet], views: int
) -> list[tuple[PolicyScores, PolicyScores]]:
    """For each set with all other cameras shut off: how the policy does, and how the whole set does."""
    distinct = list(dict.fromkeys(sets))
    played = scorer.measure([partial(_play_among, policy, views, cameras) for cameras in distinct])
    found = {}
    for cameras, result, whole in zip(distinct, played, scorer.table(distinct).swapaxes(0, 1), strict=True):
        chosen, counts = result
        starts = scorer.available & np.isin(np.arange(scorer.available.shape[1]), cameras)
        every = PolicyScores(
            whole[:, None], np.ones((len(whole), 1), bool), starts.sum(axis=1, keepdims=True)
        )
        # A sample that none of these cameras shows is still scored, on an answer from no view at all.
        blind = ~starts.any(axis=1)
        counts[blind, 0], starts[blind, 0] = whole[blind], True
        found[cameras] = PolicyScores(counts, starts, (chosen >= 0).sum(axis=2)), every
    return [found[cameras] for cameras in sets]


def _play_among(policy: Policy, views: int, cameras: CameraSet, block: SampleBlock) -> tuple[np.ndarray, ...]:
    return block.among(cameras).play(policy, views)
