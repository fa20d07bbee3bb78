"""Batches made ahead of the training loop by Ray Data, which only maps the steps, in order."""

import pickle
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from fewview.training.batches import Batch, Batches

FEED_CPUS = 0.25
BYTES_A_TASK = 32 << 20
TASKS_AT_ONCE = 4


def feed_from_ray(batches: Batches, steps: range) -> Iterator[Batch]:
    import ray.data

    # The first batch is made here, which gives its size and lets training begin while Ray Data starts.
    first = batches(steps[0])
    rest = steps[1:]
    if not rest:
        yield first
        return
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    per_task = max(1, BYTES_A_TASK // len(pickle.dumps(first)))
    # Not `ray.data.range`, whose tasks each wait for a whole CPU, which the training workers may never leave.
    offsets = [{"id": offset} for offset in range(len(rest))]
    dataset = ray.data.from_items(offsets, override_num_blocks=-(-len(rest) // per_task)).map_batches(
        _make,
        fn_args=(batches, rest.start),
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=FEED_CPUS,
        compute=ray.data.TaskPoolStrategy(size=TASKS_AT_ONCE),
    )
    tables = iter(dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=1))
    yield first
    for table in tables:
        for content in table["batch"]:
            yield pickle.loads(content.as_buffer())


def _make(table: pa.Table, batches: Batches, start: int) -> Any:
    made = [pickle.dumps(batches(start + offset), protocol=5) for offset in table["id"].to_pylist()]
    return pa.table({"batch": pa.array(made, pa.large_binary())})
