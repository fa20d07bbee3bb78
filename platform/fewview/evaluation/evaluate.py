"""Evaluating a run's networks, and writing the results."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from fewview.evaluation.adaptive import score_adaptive
from fewview.evaluation.artifacts import write_choices, write_predictions
from fewview.evaluation.camera_advice import advise_cameras
from fewview.evaluation.camera_use import score_halves
from fewview.evaluation.cost import measure_cost
from fewview.evaluation.evaluator import Evaluation, Evaluator, ScoredNetwork, ScoredSplit
from fewview.evaluation.matrices import pair_matrices
from fewview.evaluation.policies import score_policies
from fewview.evaluation.rows import result_rows
from fewview.evaluation.scoring import Scorer
from fewview.runs.cache import plain_features
from fewview.runs.context import RunContext
from fewview.runs.learnt import learnt_by
from fewview.runs.matching import check_cameras, check_manifest, recipe_with_changes
from fewview.runs.models import Model, networks_in
from fewview.runs.run import RESULTS, Findings, Run, read_json, write_json
from fewview_base.errors import InputError
from fewview_base.progress import Progress, no_progress
from fewview_data.files.location import Location, Where
from fewview_data.store import Store

EVALUATORS: tuple[Evaluator, ...] = (
    score_policies,
    score_adaptive,
    result_rows,
    pair_matrices,
    advise_cameras,
    score_halves,
    write_choices,
    write_predictions,
    measure_cost,
)


def evaluate(
    run: Where | Run,
    data: Where | None = None,
    split: str = "test",
    overrides: Mapping[str, Any] | None = None,
    out: Where | None = None,
    progress: Progress = no_progress,
) -> Findings:
    """Score every policy. The files go to `out`, or to a folder under the run's `evaluations`."""
    trained = Run.open(run)
    context = replace(open_context(trained, data, overrides or {}), progress=progress)
    made_of = f"{context.recipe.stage_key('evaluation')}{context.store.fingerprint}"
    name = f"{split}-{hashlib.sha256(made_of.encode()).hexdigest()[:8]}"
    folder = Location.of(out) if out else trained.location / "evaluations" / name
    if out or folder.is_vacant():
        folder.claim("evaluation", f"{name}-{trained.identity}")
    evaluate_into(folder, trained, context, split)
    return dict(read_json(folder / RESULTS)) | {"folder": str(folder)}


def open_context(run: Run, data: Where | None, overrides: Mapping[str, Any]) -> RunContext:
    recipe = recipe_with_changes(run.recipe, overrides, run.record.manifest)
    networks_in(run)
    store = Store.open(data) if data else _own_store(run)
    check_manifest(run.record.manifest, store.manifest, store.location)
    check_cameras(recipe, store)
    return RunContext(recipe, run.record.manifest, store)


def _own_store(run: Run) -> Store:
    if not Location.of(run.record.data).exists():
        raise InputError(f"The run's store is no longer at {run.record.data}; name it with --data")
    store = Store.open(run.record.data)
    if store.fingerprint != run.record.fingerprint:
        raise InputError(
            f"{store.location} has changed since the run was trained, so its splits may hold samples that "
            "the run has learnt. To use it all the same, name it with --data"
        )
    return store


def _with_own_store(run: Run, context: RunContext) -> RunContext:
    try:
        return replace(context, store=_own_store(run))
    except InputError:
        raise InputError(
            f"Thresholds and cameras must be chosen on samples that are not scored. The run's own store at "
            f"{run.record.data} has moved or changed, so give {context.store.location} a validation split "
            "and score its test split"
        ) from None


def evaluate_into(folder: Location, run: Run, context: RunContext, split: str) -> None:
    """One worker's part. The leader writes, and the results come last, which marks the folder as complete."""
    unseen, learnt = _unseen_and_learnt(run, context, split)
    rows = unseen if context.samples.scored(unseen) else learnt
    found = _findings(
        open_evaluation(run, context, split, folder if context.workers.is_leader else None, rows)
    )
    if rows is learnt:
        found["learnt"] = {"samples": len(learnt), "results": found["results"], "only": True}
    elif context.samples.scored(learnt):
        plain = replace(context, recipe=context.recipe.updated({"studies": [], "policies": []}))
        results = _findings(open_evaluation(run, plain, split, None, learnt))["results"]
        found["learnt"] = {"samples": len(learnt), "results": results}
    if context.workers.is_leader:
        write_json(folder / RESULTS, found)


def _findings(evaluation: Evaluation) -> Findings:
    found, task, test = evaluation.findings, evaluation.task, evaluation.networks[0].test
    samples, rows = test.scorer.samples, test.scorer.rows
    found |= {"metric": task.metric, "split": test.name, "samples": len(rows)}
    found["label_model"] = samples.store.manifest.label_model
    found["repeated"] = len(np.intersect1d(rows, samples.store.repeated))
    found["advice"] = {"cameras": samples.in_use, "certain": False}  # This stands unless a study finds more.
    own = task.recipe.spec.evaluators
    for evaluator in resolve_name(own) if own else EVALUATORS:
        _merge(found, evaluator(evaluation))
    return found


def _unseen_and_learnt(run: Run, context: RunContext, split: str) -> tuple[np.ndarray, np.ndarray]:
    """The split's rows that the scored weights have not learnt, and those that they have."""
    rows, store = context.samples.split(split), context.store
    held_out = split in ("validation", "test")
    own_split = held_out and store.fingerprint == run.record.fingerprint
    if own_split or not (learnt := learnt_by(run, store)):
        return rows, rows[:0]
    seen = np.isin(rows, learnt.rows_in(store, context.recipe.refit and split != "validation", not held_out))
    return rows[~seen], rows[seen]


def open_evaluation(
    run: Run, context: RunContext, split: str, folder: Location | None, rows: np.ndarray | None = None
) -> Evaluation:
    """`rows` are those of the split to score; by default all of them."""
    rows, where = context.samples.split(split) if rows is None else rows, context.store.location
    if not len(context.samples.split(split)):
        raise InputError(f"{where} has no labelled samples in the split {split!r}")
    if not context.samples.scored(rows):
        raise InputError(f"Nobody is labelled in the split {split!r} of {where}, so it has no score")
    # New data that is scored whole, or that is all test samples, has nothing left to choose on.
    home, choosing = context, _unseen_and_learnt(run, context, "validation")[0]
    if not context.samples.scored(choosing) or (
        split == "all" and context.store.fingerprint != run.record.fingerprint
    ):
        home = _with_own_store(run, context)
        choosing = home.samples.split("validation")
    networks = []
    for name in networks_in(run):
        held_out = context.models.load(run, name)
        # Refitted weights have learnt the validation split, so the held-out ones are scored there.
        refit = context.recipe.refit and split != "validation"
        final = context.models.load(run, name, refit) if refit else held_out
        validation = _scored(home, "validation", choosing, held_out)
        networks.append(ScoredNetwork(name, validation, _scored(context, split, rows, final)))
    return Evaluation(context.task, networks, folder, context.progress)


def _scored(context: RunContext, split: str, rows: np.ndarray, model: Model) -> ScoredSplit:
    cache = plain_features(model.network, context.samples, rows, context.device, context.recipe)
    return ScoredSplit(split, model, Scorer(context.task, cache, rows, context.workers))


def _merge(findings: Findings, more: Findings) -> None:
    for key, value in more.items():
        if isinstance(findings.get(key), dict):
            _merge(findings[key], value)
        else:
            findings[key] = value
