"""The evaluator that plays every view policy. The evaluators after it read its scores."""

from fewview.evaluation.evaluator import Evaluation, ScoredNetwork, ScoredSplit
from fewview.evaluation.matrices import camera_pairs
from fewview.evaluation.own_policies import own_policies
from fewview.evaluation.scoring import CameraSet
from fewview.evaluation.subsets import Subsets, starting
from fewview.runs.run import Findings
from fewview.selection.rollout import Policy
from fewview.tasks.base import Task
from fewview.tasks.inputs import Samples

ORACLES = ("dataset_oracle", "instance_oracle")


def score_policies(evaluation: Evaluation) -> Findings:
    task, first = evaluation.task, evaluation.networks[0]
    samples = first.test.scorer.samples
    subsets = Subsets(samples.in_use, task.recipe.views, task.recipe.subsets)
    next_best, depth_note = _next_best(task, samples)
    # Validation has nothing to choose for these baselines but a threshold.
    on_validation = _next_best(task, first.validation.scorer.samples)[0] if len(task.thresholds) > 1 else {}
    own = {network.name: own_policies(network.validation.scorer) for network in evaluation.networks}

    def play(
        network: ScoredNetwork, split: ScoredSplit, baselines: dict[str, Policy], more: list[CameraSet]
    ) -> None:
        scorer, policies = split.scorer, dict[str, Policy]()
        if task.manifest.ordered:
            policies |= {"selector": split.model.policy} if split.model.selector else {}
            policies |= task.baselines(scorer.samples) | baselines
            policies |= own[network.name]
        sets = [tuple(scorer.samples.in_use), *subsets.sets, *more]
        title, count = f"Scoring {network.name} on {split.name}", len(scorer.workers.share(scorer.rows))
        with evaluation.progress(title, count) as advance:
            played = scorer.run(sets, policies, task.recipe.views, advance)
        split.scores.update({"all": scorer.all_views(), "random": subsets.random(scorer)} | played)

    for network in evaluation.networks:
        play(network, network.validation, on_validation, [])
        play(network, network.test, next_best, camera_pairs(task, samples))
        _search(network, subsets, task)
        for policy in network.test.scores:
            notes = ["uses the labels"] * (policy in ORACLES) + [depth_note] * (policy in next_best)
            if not subsets.exhaustive:
                notes += ["greedy search"] * (policy in ("validation_best", *ORACLES))
                notes += ["sampled"] * (policy == "random")
            network.notes[policy] = ", ".join(notes)
    return {"networks": {network.name: _choices(network) for network in evaluation.networks}}


def _choices(network: ScoredNetwork) -> Findings:
    """What a predictor needs: the first cameras, and each one's fixed further cameras, best first."""
    found: Findings = {"first_cameras": network.first_cameras()}
    if fixed := network.fixed_choice:
        found["fixed_choice"] = [list(fixed[first]) for first in network.first_cameras("validation_best")]
    return found


def _search(network: ScoredNetwork, subsets: Subsets, task: Task) -> None:
    """Add the policies that search the camera sets, and choose every policy's threshold."""
    reference = network.validation.scores["random"].best_threshold(task)
    chosen = subsets.best_sets(network.validation.scorer, reference) if task.manifest.ordered else {}
    if chosen:
        network.fixed_choice.update({first: starting(first, cameras) for first, cameras in chosen.items()})
        network.cross_validated["validation_best"] = subsets.cross_validated(
            network.validation.scorer, reference
        )
    for split in (network.validation, network.test):
        scorer = split.scorer
        if chosen:
            split.scores["validation_best"] = subsets.fixed(scorer, chosen)
            split.scores["dataset_oracle"] = subsets.fixed(scorer, subsets.best_sets(scorer, reference))
        split.scores["instance_oracle"] = subsets.instance_oracle(scorer, reference)
    for policy in network.test.scores:
        found = None if policy in ORACLES else network.validation.scores.get(policy)
        network.thresholds[policy] = found.best_threshold(task) if found else reference


def _next_best(task: Task, samples: Samples) -> tuple[dict[str, Policy], str]:
    """The baselines that choose by depth, and the note on their rows."""
    if "next_best" not in task.recipe.studies or not (sensor := task.depth_sensor(samples)):
        return {}, ""
    from fewview.selection.next_best import next_best_policies  # It imports numba, which is slow.

    return next_best_policies(sensor), sensor.note
