"""The Python API: load a run, then pass stores, meshes, folders, or a function from camera to image."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fewview.config.user_code import PART_KEYS
from fewview.prediction.backends import for_prediction
from fewview.prediction.engine import Engine
from fewview.prediction.episodes import PredictionRow
from fewview.prediction.files import open_samples
from fewview.prediction.options import Options, choose
from fewview.prediction.pipeline import predict_samples
from fewview.prediction.samples import Capture, Sample, SampleSource
from fewview.runs.cameras import listed_cameras
from fewview.runs.matching import recipe_with_changes
from fewview.runs.models import Model, ModelLoader, NetworkName
from fewview.runs.run import Run, data_frame
from fewview.runtime.device import Device
from fewview.tasks.base import Task, make_task
from fewview_base.errors import InputError
from fewview_data.files.location import Where
from fewview_data.store import Store

if TYPE_CHECKING:
    import pandas as pd

Input = Where | Store | Capture


class Predictor:
    """`Predictor("run", views=2).predict("chair.off")`. The keywords are the fields of `Options`."""

    def __init__(self, run: Where | Run, **keywords: Any) -> None:
        self.run, self.options = Run.open(run), Options(**keywords)
        self.task = open_task(self.run, self.options)
        self.network, self.strategy = choose(self.run, self.task, self.options)
        if self.options.batch is not None and self.options.batch < 1:
            raise InputError(f"batch {self.options.batch}: give 1 or more views")
        device = Device.best(self.task.recipe.precision)
        model = load_model(self.run, self.task, device, self.network)
        model = for_prediction(model, self.task, device, self.options.backend)
        self.engine = Engine(self.task, model, device, self.strategy, self.options.batch)

    def __repr__(self) -> str:
        strategy, cameras = (
            self.strategy,
            listed_cameras(sorted(self.strategy.order), self.task.manifest.camera_names),
        )
        views = f"{'up to ' * (strategy.confidence is not None)}{strategy.views or 'all'}"
        return f"<Predictor {self.run.location}: {self.network} network, {views} of the cameras {cameras}>"

    def predict(self, *inputs: Input, split: str = "all") -> list[PredictionRow]:
        """A row for each sample, in order. That of a sample without any view holds `error`, and no answer."""
        return list(self.stream(*inputs, split=split))

    def table(self, *inputs: Input, split: str = "all") -> "pd.DataFrame":
        """The same rows as a DataFrame."""
        return data_frame(self.predict(*inputs, split=split))

    def stream(self, *inputs: Input, split: str = "all") -> Iterator[PredictionRow]:
        """The same rows, each as soon as it is known. All inputs are checked before the first is read."""
        return predict_samples(self.engine, samples_of([self.open(each, split) for each in inputs]))

    def open(self, source: Input, split: str = "all") -> SampleSource:
        if callable(source):  # A user's function is called from the user's own thread.
            return SampleSource(1, lambda number: Sample("live", source, threaded=False))
        where = source.location if isinstance(source, Store) else source
        return open_samples(where, self.task.manifest, split, self.options.up, self.options.every)

    def warm_up(self) -> None:
        """Pay now for what the first answer would: a network is compiled for each shape that it meets."""
        blank = Sample("blank", lambda camera: np.zeros(self.task.manifest.size, np.uint8))
        views = self.strategy.views or len(self.strategy.order)
        list(predict_samples(self.engine, [blank] * -(-self.engine.batch // views)))


def samples_of(sources: list[SampleSource]) -> Iterator[Sample]:
    return (source.sample(number) for source in sources for number in range(source.count))


def open_task(run: Run, options: Options) -> Task:
    given = {key: value for key in ("precision", *PART_KEYS) if (value := getattr(options, key))}
    recipe = recipe_with_changes(run.recipe, given, run.record.manifest)
    if not any(row["policy"] == "all" for row in run.results()):
        raise InputError(
            f"{run.location} is a `{recipe.task}` run, whose schemes are compared by `fewview evaluate`. "
            "Only runs of classification and detection can predict or be exported"
        )
    return make_task(recipe, run.record.manifest)


def load_model(run: Run, task: Task, device: Device, kind: NetworkName) -> Model:
    return ModelLoader(task, device).load(run, kind, task.recipe.refit)
