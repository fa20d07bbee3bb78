"""Evaluating a run's networks, and writing the results."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from fewview.config.common import CHANGEABLE_KEYS
from fewview.config.keys import flattened
from fewview.config.user_code import PART_KEYS, is_file, is_kept
from fewview.evaluation.adaptive import score_adaptive
from fewview.evaluation.artifacts import write_choices, write_predictions
from fewview.evaluation.cameras import rank_cameras
from fewview.evaluation.cost import measure_cost
from fewview.evaluation.evaluator import Evaluation, Evaluator, ScoredNetwork, ScoredSplit
from fewview.evaluation.matrices import pair_matrices
from fewview.evaluation.policies import score_policies
from fewview.evaluation.rows import result_rows
from fewview.evaluation.scoring import Scorer
from fewview.runs.cache import FeatureCache, network_key
from fewview.runs.context import RunContext
from fewview.runs.features import Encoder
from fewview.runs.matching import check_cameras, check_manifest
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
    rank_cameras,
    write_choices,
    write_predictions,
    measure_cost,
)


def evaluate(
    run: Where,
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
    recipe = run.recipe.updated(overrides)
    before, after = run.recipe.values(), recipe.values()
    for key in dict(flattened(overrides)).keys() & run.recipe.values("joint").keys() - CHANGEABLE_KEYS:
        names_its_code = key in PART_KEYS and is_kept(before[key]) and is_file(after[key])
        if after[key] != before[key] and not names_its_code:
            raise InputError(f"{key} is a key of training: it cannot change a finished run")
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


def _home(run: Run, context: RunContext) -> RunContext:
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
    evaluation = open_evaluation(run, context, split, folder if context.workers.is_leader else None)
    found, own = evaluation.findings, context.recipe.spec.evaluators
    found |= {"metric": context.task.metric, "split": split, "samples": len(context.samples.split(split))}
    for evaluator in resolve_name(own) if own else EVALUATORS:
        _merge(found, evaluator(evaluation))
    if evaluation.folder:
        write_json(folder / RESULTS, found)


def open_evaluation(run: Run, context: RunContext, split: str, folder: Location | None) -> Evaluation:
    if not len(context.samples.split(split)):
        raise InputError(f"{context.store.location} has no labelled samples in the split {split!r}")
    # New data that is scored whole, or that is all test samples, has nothing left to choose on.
    all_new = split == "all" and context.store.fingerprint != run.record.fingerprint
    home = _home(run, context) if all_new or not len(context.samples.split("validation")) else context
    networks = []
    for name in networks_in(run):
        held_out = context.models.load(run, name)
        # Refitted weights have learnt the validation split, so the held-out ones are scored there.
        refit = context.recipe.refit and split != "validation"
        final = context.models.load(run, name, refit) if refit else held_out
        networks.append(
            ScoredNetwork(name, _scored(home, "validation", held_out), _scored(context, split, final))
        )
    return Evaluation(context.task, networks, folder, context.progress)


def _scored(context: RunContext, split: str, model: Model) -> ScoredSplit:
    rows, encoder = context.samples.split(split), Encoder(model.network, context.samples, context.device)
    cache = FeatureCache(encoder, rows, network_key(model.network, context.recipe), context.recipe.cache_gb)
    return ScoredSplit(split, model, Scorer(context.task, cache, rows, context.workers))


def _merge(findings: Findings, more: Findings) -> None:
    for key, value in more.items():
        if isinstance(findings.get(key), dict):
            _merge(findings[key], value)
        else:
            findings[key] = value
