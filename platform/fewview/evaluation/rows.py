"""The evaluator that turns each policy's scores into a result row, with intervals and paired tests."""

from functools import partial
from typing import Any

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.policies import ORACLES
from fewview.evaluation.statistics import Estimate, estimate
from fewview.runs.run import Findings
from fewview.tasks.base import Task

NOT_BASELINES = ("all", "random", "selector", "adaptive", *ORACLES)
"""Every other policy is tested against the selector."""


def result_rows(evaluation: Evaluation) -> Findings:
    rows = [
        _row(evaluation.task, network, policy)
        for network in evaluation.networks
        for policy in sorted(network.test.scores, key=lambda policy: policy in ORACLES)
    ]
    return {"results": rows}


def _row(task: Task, network: ScoredNetwork, policy: str) -> dict[str, Any]:
    scores, threshold, counts = network.test.scores, network.thresholds[policy], network.counts(policy)
    measure = partial(estimate, task, sampling=network.test.scorer.sampling)
    score = measure(counts)
    row = {
        "network": network.name,
        "policy": policy,
        "views": scores[policy].mean_views,
        "score": score.score,
    }
    row |= {"low": score.low, "high": score.high, "threshold": task.thresholds[threshold]}
    if validation := network.validation.scores.get(policy):
        row["validation"] = validation.score(task, threshold)
    if policy != "random":
        row |= _difference("gain", "p_value", measure(counts, network.counts("random")))
    if "selector" in scores and policy not in NOT_BASELINES:
        row |= _difference("lead", "lead_p_value", measure(network.counts("selector"), counts))
    return row | task.details(counts.sum(axis=0)) | {"note": network.notes[policy]}


def _difference(name: str, test: str, found: Estimate) -> dict[str, float]:
    return found.as_row(name) | {test: found.p_value}
