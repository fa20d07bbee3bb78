"""Making a small job's chunks on this machine's cores, which is over before Ray would have started."""

import os
import signal
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from unittest.mock import patch

import loky

from fewview_base.errors import WorkError
from fewview_data.fill.chunks import DYING, Chunk, ChunkMaker, Made, chunked, stopped
from fewview_data.store.samples import Item

CHUNKS_PER_CPU = 8
MOST_PROCESSES = 16  # more would take longer to start than to work
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "PYTHONSAFEPATH": "1",  # a selectors.py in the user's folder must not hide the standard library's
    "PYTHONWARNINGS": "ignore",
}


def map_chunks_here(
    maker: ChunkMaker, items: list[Item], item_pixels: int
) -> Generator[list[Made], None, None]:
    """Results in the order in which they finish."""
    processes = min(loky.cpu_count(), MOST_PROCESSES)
    left = {chunk.key: chunk for chunk in chunked(items, item_pixels, processes, CHUNKS_PER_CPU)}
    most_tries, tries = max(chunk.most_tries for chunk in left.values()), 0
    while left:
        if (tries := tries + 1) > most_tries:
            raise stopped(DYING)
        with (
            suppress(loky.BrokenProcessPool),
            closing(_pooled(maker, [*left.values()], processes)) as results,
        ):
            for chunk, made in results:
                del left[chunk.key]
                tries = 0
                yield made
        processes = 1  # a crash ends the whole pool, which would count against the other chunks' items


def _pooled(
    maker: ChunkMaker, chunks: list[Chunk], processes: int
) -> Generator[tuple[Chunk, list[Made]], None, None]:
    # The processes inherit both, so that Ctrl-C reaches only this one.
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    with patch.dict(os.environ, _ENVIRONMENT):
        try:
            pool = loky.ProcessPoolExecutor(
                min(processes, len(chunks)), initializer=_start, initargs=[os.getpid()]
            )
            work = {pool.submit(maker, chunk): chunk for chunk in chunks}
        finally:
            signal.signal(signal.SIGINT, interrupt)
    try:
        for done in loky.as_completed(work):
            yield work[done], done.result()
    except (WorkError, OSError) as error:
        raise stopped(f"A worker failed: {error}") from None
    finally:
        pool.shutdown(kill_workers=True)


def _start(parent: int) -> None:
    """As in Ray's workers, what a library prints is dropped, and the process ends with its command."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(nowhere, stream)
    threading.Thread(target=watch, daemon=True).start()
