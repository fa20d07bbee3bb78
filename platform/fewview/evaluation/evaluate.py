"""Evaluating a run's networks, and writing the results."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from fewview.config.recipe import CHANGEABLE_KEYS, flattened
from fewview.evaluation.artifacts import write_choices, write_predictions
from fewview.evaluation.cameras import camera_study
from fewview.evaluation.cost import cost_table
from fewview.evaluation.study import Study, Subject
from fewview.runs.context import Progress, Workshop, no_progress
from fewview.runs.matching import check_cameras, check_manifest
from fewview.runs.models import kinds_in, own_selector
from fewview.runs.run import RESULTS, Run, read_json, write_json
from fewview.selection.rollout import Policy
from fewview_base.errors import InputError
from fewview_data.files.location import Location, Where
from fewview_data.store import Store


def evaluate(
    run: Where,
    data: Where | None = None,
    split: str = "test",
    overrides: Mapping[str, Any] | None = None,
    out: Where | None = None,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Score every policy. The files go to `out`, or to a folder under the run's `evaluations`."""
    trained = Run.open(run)
    shop = replace(open_workshop(trained, data, overrides or {}), progress=progress)
    made_of = f"{shop.recipe.stage_key('evaluation')}{shop.store.fingerprint}"
    name = f"{split}-{hashlib.sha256(made_of.encode()).hexdigest()[:8]}"
    folder = Location.of(out) if out else trained.location / "evaluations" / name
    if out or folder.is_vacant():
        folder.claim("evaluation", f"{name}-{trained.identity}")
    evaluate_into(folder, trained, shop, split)
    return dict(read_json(folder / RESULTS)) | {"folder": str(folder)}


def open_workshop(run: Run, data: Where | None, overrides: Mapping[str, Any]) -> Workshop:
    recipe = run.recipe.updated(overrides)
    for key in dict(flattened(overrides)).keys() & run.recipe.values("joint").keys() - CHANGEABLE_KEYS:
        if recipe.values()[key] != run.recipe.values()[key]:
            raise InputError(f"{key} is a key of training: it cannot change a finished run")
    kinds_in(run)
    store = Store.open(data) if data else _own_store(run)
    check_manifest(run.record.manifest, store.manifest, store.location)
    check_cameras(recipe, store)
    return Workshop(recipe, run.record.manifest, store, own_selector(run, recipe))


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


def _home(run: Run, shop: Workshop) -> Workshop:
    try:
        return replace(shop, store=_own_store(run))
    except InputError:
        raise InputError(
            f"Thresholds and cameras must be chosen on samples that are not scored. The run's own store at "
            f"{run.record.data} has moved or changed, so give {shop.store.location} a validation split and "
            "score its test split"
        ) from None


def evaluate_into(folder: Location, run: Run, shop: Workshop, split: str) -> None:
    """One worker's part. The leader writes, and the results come last, which marks the folder as complete."""
    if not len(shop.samples.split(split)):
        raise InputError(f"{shop.store.location} has no labelled samples in the split {split!r}")
    # New data that is scored whole, or that is all test samples, has nothing left to choose on.
    all_new = split == "all" and shop.store.fingerprint != run.record.fingerprint
    home = _home(run, shop) if all_new or not len(shop.samples.split("validation")) else shop
    if own := shop.task.own_evaluation():
        home = home if len(home.samples.split("train")) else _home(run, shop)
        return own(folder, run, shop, home, split)
    next_best = _next_best(shop)
    # Validation has nothing to choose for these baselines but a threshold.
    on_validation = _next_best(home) if len(shop.task.thresholds) > 1 else ({}, "")
    studies = []
    found: dict[str, dict[str, Any]] = {}
    for kind in kinds_in(run):
        held_out = shop.models.load(run, kind)
        final = shop.models.scored_on(split, run, kind, held_out)
        validation = Subject(home, held_out, "validation", *on_validation)
        studies.append(Study(kind, validation, Subject(shop, final, split, *next_best)))
        found[kind] = _findings(studies[-1])
    if not shop.team.leads:
        return
    write_choices(folder / "choices.parquet", studies)
    networks = {
        study.name: found[study.name] | {"examples": write_predictions(folder, study)} for study in studies
    }
    summary = {"metric": shop.task.metric, "split": split, "samples": len(studies[0].scorer.rows)}
    if "cost" in shop.recipe.studies:
        summary["cost"] = cost_table(studies[-1])
    results = [row for study in studies for row in study.rows()]
    write_json(folder / RESULTS, summary | {"results": results, "networks": networks})


def _next_best(shop: Workshop) -> tuple[dict[str, Policy], str]:
    """The baselines that choose by depth, and the note on their rows."""
    if "next_best" not in shop.recipe.studies or not (sensor := shop.task.depth_sensor(shop.samples)):
        return {}, ""
    from fewview.selection.next_best import next_best_policies  # it brings numba

    return next_best_policies(sensor), sensor.note


def _findings(study: Study) -> dict[str, Any]:
    """Every worker takes part in these."""
    found = {"first_cameras": study.first_cameras()} | study.matrices()
    if study.adaptive:
        found["adaptive"] = study.adaptive.summary()
    if "cameras" in study.shop.recipe.studies and "selector" in study.outcomes:
        found["cameras"] = camera_study(study)
    return found
