"""The evaluator that turns each policy's scores into a result row, with intervals and paired tests."""

from functools import partial
from typing import Any

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork
from fewview.evaluation.policies import ORACLES
from fewview.evaluation.statistics import Estimate, estimate
from fewview.runs.run import Findings
from fewview.runs.shipped import FEW_VIEWS, best_row, shipped_row
from fewview.tasks.base import Task

NOT_BASELINES = ("all", "random", "selector", "adaptive", *ORACLES)
"""Every other policy is tested against the selector."""


def result_rows(evaluation: Evaluation) -> Findings:
    task, networks = evaluation.task, {network.name: network for network in evaluation.networks}
    rows = [
        _row(task, network, policy)
        for network in networks.values()
        for policy in sorted(network.test.scores, key=lambda policy: policy in ORACLES)
    ]
    whole = networks[best_row(rows, ["all"])["network"]]
    for row in rows:
        if row["policy"] in (*FEW_VIEWS, "adaptive"):
            counts = networks[row["network"]].counts(row["policy"])
            loss = estimate(task, whole.counts("all"), counts, sampling=whole.test.scorer.sampling)
            row |= loss.as_loss(0.975)
    scorer, shipped = whole.test.scorer, shipped_row(rows)
    return {
        "results": rows,
        "shipped": {"network": shipped["network"], "policy": shipped["policy"]},
        "chance": task.chance([scorer.samples.annotations[row] for row in scorer.rows]),
    }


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
    if policy in network.cross_validated:
        row["cross_validated"] = network.cross_validated[policy]
    if policy != "random":
        row |= _difference("gain", "p_value", measure(counts, network.counts("random")))
    if "selector" in scores and policy not in NOT_BASELINES:
        row |= _difference("lead", "lead_p_value", measure(network.counts("selector"), counts))
    return row | task.details(counts.sum(axis=0)) | {"note": network.notes[policy]}


def _difference(name: str, test: str, found: Estimate) -> dict[str, float]:
    return found.as_row(name) | {test: found.p_value}
