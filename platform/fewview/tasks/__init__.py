"""The recognition tasks. Other code asks a task's `TaskKind` or its `Task`, and never which one it has."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewview.config.recipe import Recipe
    from fewview.report.chapters import Chapters
    from fewview.report.summary import Summary
    from fewview.sweeps.planner import Planner
    from fewview.tasks.base import Task
    from fewview_data.store.manifest import Manifest


@dataclass(frozen=True)
class TaskKind:
    """What is known of a task without torch. Its classes are named, so that they load when used."""

    task: str
    store: str
    """The kind of store that it reads."""
    sections: tuple[str, ...]
    """The sections of the recipe that it reads."""
    stages: tuple[str, ...] = ("task", "selector", "joint")
    views_is_a_limit: bool = False
    """Its episodes stop when they are sure, so there may be fewer cameras than `views`."""
    planner: str = "fewview.sweeps.planner:Planner"
    summary: str = "fewview.report.summary:Summary"
    chapters: str = "fewview.report.chapters:Chapters"


KINDS = {
    "classify": TaskKind("fewview.tasks.classify.task:Classification", "objects", ("classify",)),
    "detect": TaskKind("fewview.tasks.detect.task:Detection", "frames", ("detect",)),
    "transmit": TaskKind(
        "fewview.transmission.task:Transmission",
        "objects",
        ("classify", "transmit"),
        stages=("task", "selector"),  # its schemes share one classifier
        views_is_a_limit=True,
        planner="fewview.transmission.sweep:TransmissionPlanner",
        summary="fewview.transmission.tables:SchemeSummary",
        chapters="fewview.transmission.report:SchemeChapters",
    ),
}


def usual_task(manifest: "Manifest") -> str:
    return next(name for name, kind in KINDS.items() if kind.store == manifest.kind)


def make_task(recipe: "Recipe", manifest: "Manifest") -> "Task":
    return resolve_name(KINDS[recipe.task].task)(recipe, manifest)


def planner_of(task: str) -> "type[Planner]":
    return resolve_name(KINDS[task].planner)


def summary_of(task: str) -> "Summary":
    return resolve_name(KINDS[task].summary)()


def chapters_of(task: str) -> "Chapters":
    return resolve_name(KINDS[task].chapters)(summary_of(task))
