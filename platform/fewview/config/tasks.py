"""The tasks that a recipe can name. Each registers one `TaskSpec`, and no other code asks which it has."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from fewview_base.errors import InputError, failure_reason
from fewview_base.typed_files import suggestion

ENTRY_POINTS = "fewview.tasks"
"""The group under which another package registers a `TaskSpec`."""
BUILT_IN = {
    "classify": "fewview.tasks.classify:SPEC",
    "detect": "fewview.tasks.detect:SPEC",
    "transmit": "fewview.transmission:SPEC",
}


@dataclass(frozen=True)
class TaskSpec:
    """All that the platform needs of a task. Code is named as `module:Name`, so it loads only when used."""

    task: str
    """A subclass of `Task`."""
    store: str
    """The kind of store that it reads: `objects` or `frames`."""
    sections: tuple[str, ...] = ()
    """Of the parts of a recipe that belong to some tasks only, those that it reads."""
    keys: str | None = None
    """For a task from another package, a subclass of `Keys`. It becomes the section of the task's name."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """For such a task, the keys in which its named recipe differs from `classify`."""
    stages: tuple[str, ...] = ("task", "selector", "joint")
    views_is_a_limit: bool = False
    """Its episodes stop early, so `views` may exceed the number of cameras."""
    pretraining: tuple[str, ...] = ()
    """Subclasses of `Stage` that train parts of the network before the task stage."""
    evaluators: str | None = None
    """A sequence of evaluators, in place of those that score view policies."""
    presenter: str | None = None
    """A subclass of `Presenter`, if its results need other tables and sentences."""
    planner: str | None = None
    """A subclass of `Planner`, if its sweeps have other objectives."""


@cache
def task_names() -> list[str]:
    return [*BUILT_IN, *sorted(entry_points(group=ENTRY_POINTS).names - BUILT_IN.keys())]


@cache
def task_spec(name: str) -> TaskSpec:
    if name in BUILT_IN:
        return resolve_name(BUILT_IN[name])
    if name not in task_names():
        raise InputError(f"task={name}: no installed package has this task. {suggestion(name, task_names())}")
    entry = entry_points(group=ENTRY_POINTS)[name]
    try:
        spec = entry.load()
    except Exception as error:  # Another package's import may raise anything.
        raise InputError(f"task={name}: {entry.value} failed to load: {failure_reason(error)}") from None
    if not isinstance(spec, TaskSpec):
        raise InputError(f"task={name}: {entry.value} is not a TaskSpec")
    return spec


def usual_task(store_kind: str) -> str:
    return next(name for name in BUILT_IN if task_spec(name).store == store_kind)
