"""What one process trains and evaluates with."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property

from fewview.config.recipe import Recipe
from fewview.config.user_code import UserCode
from fewview.runs.models import Models
from fewview.runtime.device import Device
from fewview.runtime.workers import Team
from fewview.tasks import make_task
from fewview.tasks.base import Task
from fewview.tasks.inputs import Samples
from fewview_base.progress import Advance
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest

Progress = Callable[[str, int], AbstractContextManager[Advance]]


@contextmanager
def no_progress(description: str, total: int) -> Iterator[Advance]:
    yield lambda n=1: None


@dataclass(frozen=True)
class Workshop:
    recipe: Recipe
    manifest: Manifest
    """Of the store that the run was trained on, which may not be `store`."""
    store: Store
    own_selector: UserCode | None = None
    team: Team = Team()  # noqa: RUF009  (frozen, so safe to share)
    progress: Progress = no_progress

    @cached_property
    def task(self) -> Task:
        return make_task(self.recipe, self.manifest)

    @cached_property
    def samples(self) -> Samples:
        return self.task.samples(self.store)

    @cached_property
    def device(self) -> Device:
        return Device.best(self.recipe.precision)

    @cached_property
    def models(self) -> Models:
        return Models(self.task, self.device, self.own_selector)
