"""Spreading chunks of items over a cluster with Ray Data."""

import math
import pickle
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import ray
import ray.data

from fewview_data.chunks import Chunk, ChunkMaker, Made
from fewview_data.samples import Item
from fewview_render.errors import WorkError

CHUNKS_PER_CPU = 16  # enough that no CPU idles long at the end, and that a kill loses little
CHUNK_ITEMS = range(4, 129)
CHUNK_PIXELS = 200_000_000


class _Worker:
    def __init__(self, maker: ChunkMaker) -> None:
        self.maker = maker

    def __call__(self, batch: pa.Table) -> pa.Table:
        made = [self.maker(pickle.loads(chunk)) for chunk in batch["chunk"].to_pylist()]
        return pa.table({"made": [pickle.dumps(result) for result in made]})


def map_chunks(maker: ChunkMaker, items: list[Item], item_pixels: int, graphics: bool) -> Iterator[Made]:
    """Results in the order in which they finish."""
    resources = ray.cluster_resources()
    cpus = max(int(resources.get("CPU", 1)), 1)
    size = min(max(len(items) // (cpus * CHUNKS_PER_CPU), CHUNK_ITEMS[0]), CHUNK_ITEMS[-1])
    count = math.ceil(len(items) / min(size, max(CHUNK_PIXELS // item_pixels, 1)))
    # Dealt out like cards, since the large files of a source tend to stand together.
    chunks = [pa.table({"chunk": [pickle.dumps(Chunk(items[start::count]))]}) for start in range(count)]

    dataset = ray.data.from_arrow(chunks)
    dataset.context.enable_progress_bars = False
    options: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow", "num_cpus": 1}
    if graphics:
        if gpus := resources.get("GPU"):
            options["num_gpus"] = 1 / math.ceil(cpus / gpus)
        pool = ray.data.ActorPoolStrategy(
            min_size=1, max_size=min(cpus, count), max_tasks_in_flight_per_actor=1
        )
        results = dataset.map_batches(_Worker, fn_constructor_args=[maker], compute=pool, **options)
    else:
        results = dataset.map_batches(_Worker(maker).__call__, **options)
    try:
        for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
            yield from map(pickle.loads, batch["made"].to_pylist())
    except ray.exceptions.RayError as error:
        cause = str(getattr(error, "cause", error)).strip().splitlines()[0]
        raise WorkError(
            f"A worker failed: {cause}. What was finished is kept; run the command again."
        ) from None
