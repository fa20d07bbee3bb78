"""The job behind `fewview predict`: all samples of some inputs, here or on a cluster."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from fewview.prediction.episodes import PredictionRow
from fewview.prediction.outputs.files import AnsweredInput, OutputFiles
from fewview.prediction.pipeline import predict_samples
from fewview.prediction.predictor import Predictor, samples_of
from fewview.runs.cameras import listed_cameras
from fewview.tasks.base import Prediction
from fewview_base.errors import InputError
from fewview_base.progress import Progress, no_progress
from fewview_data.files.location import Location, Where


@dataclass(frozen=True)
class Predictions:
    seconds: float
    predictions: list[PredictionRow]
    failed: list[dict[str, str]]
    in_words: Callable[[Prediction], str]
    camera_names: Sequence[str]
    written: Sequence[str] = ()
    """What the output files hold, in a few lines."""

    def notes(self) -> Iterator[str]:
        """A line for each camera that failed."""
        failures = [
            (row["sample"], each) for row in self.predictions for each in row.get("failed_cameras", ())
        ]
        for camera, count in sorted(Counter(each["camera"] for _, each in failures).items()):
            sample, first = next(failure for failure in failures if failure[1]["camera"] == camera)
            name = self.camera_names[camera]
            yield f"camera {name} failed on {count:,} of the samples, first on {sample}: {first['reason']}"

    def lines(self) -> Iterator[str]:
        for row in () if self.written else self.predictions:
            cameras = listed_cameras(row["cameras"], self.camera_names)
            yield f"{row['sample']}: {self.in_words(row)}; cameras {cameras}"
        if count := len(self.predictions):
            views = sum(len(row["cameras"]) for row in self.predictions) / count
            yield f"{count:,} predicted in {self.seconds:.2f} s, from a mean of {views:.3g} views"
        yield from self.written


def predict_all(
    run: Where,
    inputs: Sequence[Where],
    options: Mapping[str, Any],
    split: str = "all",
    address: str | None = None,
    progress: Progress = no_progress,
    files: OutputFiles | None = None,
) -> Predictions:
    predictor, places = Predictor(run, **options), [Location.of(each) for each in inputs]
    files = files or OutputFiles()
    files.check(predictor.task.manifest)
    sources = [predictor.open(place, split) for place in places]
    counts = [source.count for source in sources]
    if not sum(counts):
        raise InputError(f"{', '.join(map(str, places))}: no samples in the split {split!r}")
    answered = [AnsweredInput(str(each), source, {}) for each, source in zip(inputs, sources, strict=True)]
    origins = ((each, number) for each in answered for number in range(each.source.count))
    predictions, failed = [], []
    with ExitStack() as stack:
        if address:
            from fewview.cluster.session import ray_session

            stack.enter_context(ray_session(address))
            from fewview.prediction.distributed import predict_on_ray

            rows = predict_on_ray(predictor.run.location, predictor.options, places, counts, split)
        else:
            predictor.warm_up()
            rows = predict_samples(predictor.engine, samples_of(sources))
        advance = stack.enter_context(progress("Predicting", sum(counts)))
        start = time.perf_counter()
        for row, (origin, number) in zip(rows, origins, strict=True):
            # Two inputs may hold the same sample name.
            named = {"input": origin.name} if len(inputs) > 1 else {}
            if "error" in row:
                failed.append({"sample": row["sample"], "reason": row["error"]} | named)
            else:
                predictions.append(row | named)
                origin.rows[number] = predictions[-1]
            advance()
        seconds = time.perf_counter() - start
    written = files.write(predictor.task.manifest, answered, progress)
    return Predictions(
        seconds, predictions, failed, predictor.task.in_words, predictor.task.manifest.camera_names, written
    )
