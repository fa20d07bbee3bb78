"""Spreading chunks of items over a cluster with Ray Data."""

import math
import pickle
import queue
import threading
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import ray
import ray.data

from fewview_base.errors import WorkError
from fewview_data.fill.chunks import ChunkMaker, Made, chunked, stopped
from fewview_data.store.samples import Item

CHUNKS_PER_CPU = 4  # more would even out the end, but a CPU idles for some 0.1 s between two
WATCH_SECONDS = 5


class _Worker:
    def __init__(self, maker: ChunkMaker) -> None:
        self.maker = maker

    def __call__(self, batch: pa.Table) -> pa.Table:
        return pa.table({"made": [pickle.dumps(self._make(chunk)) for chunk in batch["chunk"].to_pylist()]})

    def _make(self, chunk: bytes) -> list[Made] | str:
        """An error that the user can act on travels as text: Ray Data would put its own in its place."""
        try:
            return self.maker(pickle.loads(chunk))
        except (WorkError, OSError) as error:
            return str(error)


def map_chunks(
    maker: ChunkMaker, items: list[Item], item_pixels: int, graphics: bool, wants_gpu: bool = False
) -> Iterator[list[Made]]:
    """Results in the order in which they finish."""
    resources = ray.cluster_resources()
    cpus = max(int(resources.get("CPU", 1)), 1)
    chunks = chunked(items, item_pixels, cpus, CHUNKS_PER_CPU)
    dataset = ray.data.from_arrow([pa.table({"chunk": [pickle.dumps(chunk)]}) for chunk in chunks])
    dataset.context.enable_progress_bars = False
    options: dict[str, Any] = {"batch_size": None, "batch_format": "pyarrow", "num_cpus": 1}
    gpus = resources.get("GPU")
    if graphics or (wants_gpu and gpus):
        if gpus:
            options["num_gpus"] = 1 / math.ceil(cpus / gpus)
        # A pool grows only while tasks queue at its actors, which these never do, so it starts full.
        size = min(cpus, len(chunks))
        pool = ray.data.ActorPoolStrategy(
            min_size=1, initial_size=size, max_size=size, max_tasks_in_flight_per_actor=1
        )
        results = dataset.map_batches(_Worker, fn_constructor_args=[maker], compute=pool, **options)
    else:
        results = dataset.map_batches(_Worker(maker).__call__, **options)
    try:
        batches = results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0)
        for batch in _while_nodes_remain(iter(batches), ["CPU", *["GPU"] * ("num_gpus" in options)]):
            for made in map(pickle.loads, batch["made"].to_pylist()):
                if isinstance(made, str):
                    raise stopped(f"A worker failed: {made}")
                yield made
    except ray.exceptions.RayError as error:
        raise stopped(f"A worker failed: {str(error).strip().splitlines()[-1]}") from None


def _while_nodes_remain(batches: Iterator[pa.Table], needs: list[str]) -> Iterator[pa.Table]:
    """Ray Data waits for ever once no node has what its tasks need, so the waiting is left to a thread."""
    arrived: queue.SimpleQueue[pa.Table | BaseException | None] = queue.SimpleQueue()
    abandoned = threading.Event()

    def fetch() -> None:
        try:
            for batch in batches:
                if abandoned.is_set():
                    return
                arrived.put(batch)
            arrived.put(None)
        except BaseException as error:
            arrived.put(error)

    threading.Thread(target=fetch, daemon=True).start()
    try:
        while True:
            try:
                news = arrived.get(timeout=WATCH_SECONDS)
            except queue.Empty:
                if lacking := [need for need in needs if not ray.cluster_resources().get(need)]:
                    raise stopped(f"The cluster has lost every node with a {lacking[0]}") from None
                continue
            if isinstance(news, BaseException):
                raise news
            if news is None:
                return
            yield news
    finally:
        abandoned.set()
