"""Making a small job's chunks on this machine's cores, which is over before Ray would have started."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Generator
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from fewview_data.chunks import ChunkMaker, Made, dealt, stopped
from fewview_data.samples import Item
from fewview_render.errors import WorkError

CHUNKS_PER_CPU = 8


def map_chunks_here(maker: ChunkMaker, items: list[Item], item_pixels: int) -> Generator[Made, None, None]:
    """Results in the order in which they finish. They end early if an item crashes or hangs its process."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    chunks = dealt(items, item_pixels, cpus * CHUNKS_PER_CPU)
    others = set(multiprocessing.active_children())
    # Not forked: Arrow and OpenCV may have threads by now.
    with ProcessPoolExecutor(cpus, multiprocessing.get_context("spawn"), _start) as pool:
        try:
            with suppress(BrokenProcessPool):
                # The processes inherit the mask, so that Ctrl-C reaches only this one.
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                try:
                    work = [pool.submit(maker, chunk) for chunk in chunks]
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                yield from (done.result() for done in as_completed(work))
        except (WorkError, OSError) as error:
            raise stopped(f"A worker failed: {error}") from None
        finally:
            for process in set(multiprocessing.active_children()) - others:
                process.kill()


def _start() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # as in Ray's workers
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
