"""Batches made ahead of the training loop by Ray Data, which only maps the steps, in order."""

import itertools
import pickle
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pyarrow as pa

from fewview.training.batches import Batch, Batches

FEED_CPUS = 0.25
BYTES_A_TASK = 32 << 20
TASKS_AT_ONCE = 4
WINDOWS_AHEAD = 2


def feed_from_ray(batches: Batches, steps: range) -> Iterator[Batch]:
    """In windows of bounded size, each read to its end at once.

    One long stream would be simpler. But while its reader lags, Ray Data's scheduler spins in this process,
    and training takes three times as long.
    """
    # The first batch is made here, which gives its size and lets training begin while Ray Data starts.
    first = batches(steps[0])
    per_task = max(1, BYTES_A_TASK // len(pickle.dumps(first)))
    size, pool = per_task * TASKS_AT_ONCE, ThreadPoolExecutor(1)
    windows = (
        pool.submit(_window, batches, steps[start : start + size], per_task)
        for start in range(1, len(steps), size)
    )
    try:
        ahead = deque(itertools.islice(windows, WINDOWS_AHEAD))
        yield first
        while ahead:
            for table in ahead.popleft().result():
                for content in table["batch"]:
                    yield pickle.loads(content.as_buffer())
            ahead.extend(itertools.islice(windows, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _window(batches: Batches, steps: range, per_task: int) -> list[pa.Table]:
    import ray.data

    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    # Not `ray.data.range`, whose tasks each wait for a whole CPU, which the training workers may never leave.
    items = [{"step": step} for step in steps]
    dataset = ray.data.from_items(items, override_num_blocks=-(-len(steps) // per_task)).map_batches(
        _make,
        fn_args=(batches,),
        batch_size=None,
        batch_format="pyarrow",
        num_cpus=FEED_CPUS,
        compute=ray.data.TaskPoolStrategy(size=TASKS_AT_ONCE),
    )
    return list(dataset.iter_batches(batch_size=None, batch_format="pyarrow"))


def _make(table: pa.Table, batches: Batches) -> Any:
    made = [pickle.dumps(batches(step), protocol=5) for step in table["step"].to_pylist()]
    return pa.table({"batch": pa.array(made, pa.large_binary())})
