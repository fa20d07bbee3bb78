"""What a user asks of a predictor, completed by what the run chose on validation."""

from dataclasses import dataclass
from typing import Any, Literal

from fewview.prediction.engine import Strategy
from fewview.runs.cameras import listed_cameras
from fewview.runs.models import NetworkName, networks_in
from fewview.runs.run import Run
from fewview.tasks.base import Task
from fewview_base.errors import InputError

CameraName = int | str


@dataclass(frozen=True)
class Options:
    views: int | Literal["all", "auto"] | None = None
    """By default as many as the run was trained for, or all where it has no selector."""
    first: CameraName | None = None
    """A camera's number or name; by default the one that was best on validation."""
    cameras: tuple[CameraName, ...] | None = None
    """Use only these."""
    network: NetworkName | None = None
    """By default `joint`, where the run has it."""
    confidence: float | None = None
    """Stop once the answer is surer than this, in place of the run's own choice for `auto`."""
    precision: Literal["auto", "float32"] | None = None
    backend: Literal["auto", "torch", "openvino"] = "auto"
    batch: int | None = None
    """Views that the network takes at once."""
    selector: str | None = None
    """`file.py:Name`, for a run that was trained with its author's own."""
    every: int = 1
    """Of a rig's frames, take every nth."""
    up: str | None = None
    """The axis that points up in meshes and clouds; by default as for the run's store."""


def chosen_network(run: Run, options: Options) -> NetworkName:
    kinds = networks_in(run)
    if options.network not in (None, *kinds):
        raise InputError(f"{run.location} has no {options.network!r} network; it has {' and '.join(kinds)}")
    return options.network or kinds[-1]


def chosen_strategy(run: Run, task: Task, kind: NetworkName, options: Options) -> Strategy:
    evaluation = run.evaluation()
    found = evaluation["networks"][kind]
    rows = {row["policy"]: row for row in evaluation["results"] if row["network"] == kind}
    order = _order(task, found["first_cameras"], options)
    views, confidence = options.views, options.confidence
    if views is None:
        views = "auto" if confidence is not None else task.recipe.views if "selector" in rows else "all"
        views = min(views, len(order)) if isinstance(views, int) else views
    if views == "auto" or confidence is not None:
        most, confidence = _stopping(run, task, found, options, len(order))
        views = most if views == "auto" else len(order) if views == "all" else views
    if views == "all":
        return Strategy(order, None, rows["all"]["threshold"])
    if not isinstance(views, int) or not 1 <= views <= len(order):
        raise InputError(f"views {views!r}: give all, auto, or a number from 1 to {len(order)}")
    # A detector's best threshold rises with the views, so it comes from the row that had the nearest number.
    scored = [rows.get("selector", rows["random"]), rows["all"]]
    return Strategy(
        order, views, min(scored, key=lambda row: abs(row["views"] - views))["threshold"], confidence
    )


def _stopping(run: Run, task: Task, found: dict[str, Any], options: Options, count: int) -> tuple[int, float]:
    if not task.confidence:
        raise InputError("This task's answers have no one confidence to stop on: give a number of views")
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


def _order(task: Task, best_first: list[int], options: Options) -> list[int]:
    names = task.manifest.camera_names
    allowed = list(task.recipe.cameras or range(len(names)))

    def number(camera: CameraName) -> int:
        text = str(camera).strip()
        found = int(text) if text.isdecimal() and len(text) < 9 else None
        if found is None and text in names:
            found = names.index(text)
        if found is None or found not in allowed:
            known = listed_cameras(allowed, names)
            raise InputError(f"There is no camera {camera!r} in use; there are {known}")
        return found

    if options.cameras is not None:
        allowed = sorted(set(map(number, options.cameras)))
        if not allowed:
            raise InputError("cameras: name at least one")
    first = [] if options.first is None else [number(options.first)]
    return [camera for camera in dict.fromkeys([*first, *best_first, *allowed]) if camera in allowed]
