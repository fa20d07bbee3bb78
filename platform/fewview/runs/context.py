"""What one worker needs to train or evaluate a run, each part made when it is first used."""

from dataclasses import dataclass
from functools import cached_property

from fewview.config.recipe import Recipe
from fewview.runs.models import ModelLoader
from fewview.runtime.device import Device
from fewview.runtime.workers import WorkerGroup
from fewview.tasks.base import Task, make_task
from fewview.tasks.inputs import Samples
from fewview_base.progress import Progress, no_progress
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest


@dataclass(frozen=True)
class RunContext:
    recipe: Recipe
    manifest: Manifest
    """Of the store that the run was trained on, which may not be `store`."""
    store: Store
    workers: WorkerGroup = WorkerGroup()  # noqa: RUF009  (frozen, so safe to share)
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
    def models(self) -> ModelLoader:
        return ModelLoader(self.task, self.device)
