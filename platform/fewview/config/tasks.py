"""The tasks that a recipe can name. Each registers one `TaskSpec`, and no other code asks which it has."""

from dataclasses import dataclass
from functools import cache
from pkgutil import resolve_name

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
    """The sections of the recipe that it reads."""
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
def task_spec(name: str) -> TaskSpec:
    return resolve_name(BUILT_IN[name])


def usual_task(store_kind: str) -> str:
    return next(name for name in BUILT_IN if task_spec(name).store == store_kind)
