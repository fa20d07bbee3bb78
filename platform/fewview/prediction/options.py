"""What a user asks of a predictor, completed by what the run chose on validation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fewview.prediction.engine import Strategy
from fewview.runs.cameras import CameraName, camera_numbers, listed_cameras
from fewview.runs.models import NetworkName, networks_in
from fewview.runs.run import Findings, Run
from fewview.runs.shipped import FEW_VIEWS, Row, best_row
from fewview.tasks.base import Task
from fewview_base.errors import InputError

ADVISED = "advised"


@dataclass(frozen=True)
class Options:
    views: int | Literal["all", "auto"] | None = None
    """By default as many as the run was trained for, or all where it has no selector."""
    first: CameraName | None = None
    """A camera's name, or its number as an integer; by default the one that was best on validation."""
    cameras: Sequence[CameraName] | CameraName | None = None
    """Use only these. With `advised`, the cameras of the run's advice are all used."""
    network: NetworkName | None = None
    """By default the one that was best on validation with so many views."""
    policy: Literal["selector", "validation_best"] | None = None
    """What chooses the further views; by default the one that was best on validation."""
    confidence: float | None = None
    """Stop once the answer is surer than this, in place of the run's own choice for `auto`."""
    precision: Literal["auto", "float32"] | None = None
    backend: Literal["auto", "torch", "openvino"] = "auto"
    batch: int | None = None
    """Views that the network takes at once."""
    selector: str | None = None
    aggregator: str | None = None
    backbone: str | None = None
    """These three are `file.py:Name`, for a run that was trained with its author's own."""
    every: int = 1
    """Of a rig's frames, take every nth."""
    up: str | None = None
    """The axis that points up in meshes and clouds; by default as for the run's store."""


def choose(run: Run, task: Task, options: Options) -> tuple[NetworkName, Strategy]:
    """The network to predict with, and how it gets its views."""
    kinds, evaluation = networks_in(run), run.evaluation()
    results, policies = evaluation["results"], [options.policy] if options.policy else FEW_VIEWS
    if options.network not in (None, *kinds):
        raise InputError(f"{run.location} has no {options.network!r} network; it has {' and '.join(kinds)}")
    if options.policy and not (options.policy in FEW_VIEWS and best_row(results, policies, options.network)):
        raise InputError(f"policy {options.policy}: {run.location} has no such policy to predict with")
    allowed = _allowed(run, task, options)
    views = _views(options, task, results, len(allowed))
    count = views if isinstance(views, int) else len(allowed)

    if views == "auto" or options.confidence is not None:
        if options.policy == "validation_best":
            raise InputError("Stopping early was measured with the selector: leave out --policy")
        rows = (best_row(results, [each], options.network) for each in ("adaptive", "selector", "random"))
        row = next(filter(None, rows))
        found = evaluation["networks"][row["network"]]
        order = _order(task, found["first_cameras"], allowed, options.first)
        most, confidence = _stopping(run, task, found, options, len(order))
        return row["network"], Strategy(
            order, most if views == "auto" else count, row["threshold"], confidence
        )

    # The best network, and a detector's threshold, change with the views. The nearest scored number decides.
    searched = [row["cameras"] for row in evaluation.get("advice", {}).get("sizes", [])[:-1]]
    all_kept = views == "all" or (count == len(allowed) and allowed in searched)
    rows_scored = _scored_rows(evaluation, policies, options.network, all_kept)
    row = min(rows_scored, key=lambda row: abs(row["views"] - count))
    found = evaluation["networks"][row["network"]]
    is_fixed = best_row(results, policies, row["network"]).get("policy") == "validation_best"
    if options.policy == "validation_best" and "fixed_choice" not in found:
        raise InputError(f"{run.location} is of an earlier version, which did not record its fixed choice")
    fixed = found.get("fixed_choice", []) if is_fixed else None
    order = _order(
        task, [each[0] for each in fixed] if fixed else found["first_cameras"], allowed, options.first
    )
    return row["network"], Strategy(order, None if views == "all" else count, row["threshold"], None, fixed)


def _scored_rows(
    evaluation: Findings, policies: Sequence[str], network: str | None, all_kept: bool
) -> list[Row]:
    """The best that validation has scored with few views, with the whole rig, and with cut-down rigs."""
    results, advice = evaluation["results"], evaluation.get("advice", {})
    few = best_row(results, policies, network) or best_row(results, ["random"], network)
    whole = best_row(results, ["all"], network)
    if not all_kept:
        return [few, whole]
    sizes = advice.get("sizes", [])[:-1] if advice.get("network") == whole["network"] else []
    return [whole, *(whole | row | {"views": len(row["cameras"])} for row in sizes), few]


def _views(options: Options, task: Task, results: list[Row], count: int) -> int | Literal["all", "auto"]:
    views = options.views
    if views is None and options.confidence is not None:
        return "auto"
    if views is None:
        few = options.policy or (best_row(results, ["selector"]) and not _is_advised(options, task))
        return min(task.recipe.views, count) if few else "all"
    if views not in ("all", "auto") and not (isinstance(views, int) and 1 <= views <= count):
        raise InputError(f"views {views!r}: give all, auto, or a number from 1 to {count}")
    return views


def _stopping(run: Run, task: Task, found: dict[str, Any], options: Options, count: int) -> tuple[int, float]:
    if not task.confidence and not (task.predicts_gain and "selector" in run.finished_stages()):
        raise InputError(
            f"{run.location} has no confidence to stop on: give a number of views. "
            "A detector has one once its selector is trained as the recipe `detect` does by default"
        )
    stopping = found.get("adaptive", {}).get("stopping")
    if options.confidence is not None:
        if not 0 <= options.confidence <= 1:
            raise InputError(f"confidence {options.confidence}: give a number from 0 to 1")
        return min(stopping["most_views"], count) if stopping else count, options.confidence
    if not stopping:
        raise InputError(
            f"{run.location} has not chosen when to stop. Give --views and --confidence; for a run with a "
            "selector, `fewview evaluate RUN studies=adaptive` finds both"
        )
    return min(stopping["most_views"], count), stopping["confidence"]


def _typed(options: Options) -> list[CameraName]:
    cameras = () if options.cameras is None else options.cameras
    if isinstance(cameras, str):
        return list(cameras.strip("[] ").split(",")) if cameras else []
    return list(cameras) if isinstance(cameras, Iterable) else [cameras]


def _is_advised(options: Options, task: Task) -> bool:
    typed = [str(camera).strip().lower() for camera in _typed(options)]
    return typed == [ADVISED] and ADVISED not in task.manifest.camera_names


def _allowed(run: Run, task: Task, options: Options) -> list[int]:
    in_use = task.recipe.camera_numbers or list(range(task.manifest.camera_count))
    if _is_advised(options, task):
        if not task.manifest.ordered:
            raise InputError(f"{run.location} was trained on unordered views, so it has no cameras to advise")
        if "sizes" not in (advice := run.evaluation().get("advice", {})):
            raise InputError(
                f"{run.location} holds no camera advice. `fewview evaluate RUN studies=cameras` gives it; "
                "then name those cameras"
            )
        return list(advice["cameras"])
    if options.cameras is not None and not _typed(options):
        raise InputError("cameras: name at least one")
    return sorted(set(_among(_typed(options), in_use, task))) or in_use


def _order(task: Task, best_first: list[int], allowed: list[int], first: CameraName | None) -> list[int]:
    asked = [] if first is None else _among([first], allowed, task)
    return [camera for camera in dict.fromkeys([*asked, *best_first, *allowed]) if camera in allowed]


def _among(cameras: list[CameraName], allowed: list[int], task: Task) -> list[int]:
    names = task.manifest.camera_names
    numbers = camera_numbers(cameras, names)
    for number in set(numbers) - set(allowed):
        raise InputError(
            f"There is no camera {names[number]} in use; there are {listed_cameras(allowed, names)}"
        )
    return numbers
