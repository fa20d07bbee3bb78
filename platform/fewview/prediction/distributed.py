"""Prediction spread over a cluster with Ray Data. Each worker holds a predictor and reads its own samples."""

import dataclasses
import json
import math
from collections.abc import Iterator, Sequence

import pyarrow as pa
import ray
import ray.data

from fewview.cluster.checks import capacity, require_resources, require_visible
from fewview.cluster.gpus import gpus_each
from fewview.config.user_code import PART_KEYS
from fewview.prediction.episodes import PredictionRow
from fewview.prediction.options import Options
from fewview.prediction.pipeline import predict_samples
from fewview.prediction.predictor import Predictor
from fewview_base.errors import WorkError
from fewview_data.files.location import Location

CHUNKS_PER_WORKER = 8
MOST_SAMPLES = 1024  # A chunk has at most this many, so that a worker that dies loses little.
GPU_WORKER_CPUS = 4


class _PredictionWorker:
    def __init__(
        self, run: Location, options: Options, inputs: list[Location], split: str, cpus: int
    ) -> None:
        import torch

        torch.set_num_threads(cpus)
        self.predictor = Predictor(run, **dataclasses.asdict(options))
        self.sources = [self.predictor.open(each, split) for each in inputs]

    def __call__(self, batch: pa.Table) -> pa.Table:
        answers = []
        for chunk in batch.to_pylist():
            samples = map(self.sources[chunk["input"]].sample, range(chunk["start"], chunk["stop"]))
            answers.append(json.dumps(list(predict_samples(self.predictor.engine, samples))))
        return batch.append_column("rows", pa.array(answers, pa.large_string()))


def predict_on_ray(
    run: Location, options: Options, inputs: list[Location], counts: Sequence[int], split: str = "all"
) -> Iterator[PredictionRow]:
    """The rows of `Predictor.stream` for inputs with these numbers of samples. Ray must be connected."""
    require_resources("Predicting")
    require_visible(
        run, *inputs, *(code.rpartition(":")[0] for key in PART_KEYS if (code := getattr(options, key)))
    )
    gpus = gpus_each(None)
    cpus = GPU_WORKER_CPUS if gpus and capacity(GPU_WORKER_CPUS, 1) >= capacity(1, 1) else 1
    workers = max(capacity(cpus, gpus), 1)
    size = min(max(math.ceil(sum(counts) / (workers * CHUNKS_PER_WORKER)), 1), MOST_SAMPLES)
    chunks = [
        pa.table({"input": [number], "start": [start], "stop": [min(start + size, count)]})
        for number, count in enumerate(counts)
        for start in range(0, count, size)
    ]
    if not chunks:
        return
    dataset = ray.data.from_arrow(chunks)
    dataset.context.enable_progress_bars = False
    dataset.context.execution_options.preserve_order = True
    results = dataset.map_batches(
        _PredictionWorker,
        fn_constructor_args=[run, options, inputs, split, cpus],
        compute=ray.data.ActorPoolStrategy(size=min(workers, len(chunks))),
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=cpus,
        num_gpus=gpus,
    )
    try:
        for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            for rows in batch["rows"].to_pylist():
                yield from json.loads(rows)
    except ray.exceptions.RayError as error:
        cause = str(getattr(error, "cause", error)).strip().splitlines()[-1]
        raise WorkError(f"A worker failed: {cause}") from None
