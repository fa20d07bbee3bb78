"""The recognition tasks. Nothing outside this package asks which one it has."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fewview.recipe import Recipe
    from fewview.tasks.base import Task
    from fewview_data.manifest import Manifest

# Named rather than imported, since a task brings torch with it.
_TASKS = {
    "classify": "fewview.tasks.classify.task:Classification",
    "detect": "fewview.tasks.detect.task:Detection",
    "transmit": "fewview.transmission.task:Transmission",
}


def make_task(recipe: "Recipe", manifest: "Manifest") -> "Task":
    return resolve_name(_TASKS[recipe.task])(recipe, manifest)
