"""A worker's progress, shown by the command that waits for it. It travels in a file that both can see."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Any

from fewview_base.errors import WorkError
from fewview_base.progress import Advance, progress
from fewview_data.files.location import Location

SECONDS = 0.5
FILE = "progress.json"
STOP = "stop"


def relay(folder: Location) -> Callable[[str, int], contextlib.AbstractContextManager[Advance]]:
    """The worker's end, used like `progress`."""
    phases: list[list[Any]] = []

    def write() -> None:
        if (folder / STOP).exists():
            raise WorkError("The run was stopped")
        (folder / FILE).write_bytes(json.dumps(phases).encode(), durable=False)

    @contextlib.contextmanager
    def phase(description: str, total: int) -> Iterator[Advance]:
        phases.append([description, total, 0])
        written = 0.0

        def advance(n: int = 1) -> None:
            nonlocal written
            phases[-1][2] += n
            if time.monotonic() - written > SECONDS:
                write()
                written = time.monotonic()

        yield advance
        write()

    return phase


def follow(folder: Location, work: Future[Any], look: Callable[[], None]) -> None:
    """Show each phase in turn. `look` is called now and then; if it raises, the work stops."""
    try:
        _show(folder, work, look)
    except BaseException:  # Tune stops a trial with SystemExit
        (folder / STOP).write_bytes(b"")
        raise


def _show(folder: Location, work: Future[Any], look: Callable[[], None]) -> None:
    def phases() -> list[list[Any]]:
        look()
        with contextlib.suppress(OSError, ValueError):  # not there yet, or being replaced
            return list(json.loads((folder / FILE).read_bytes()))
        return []

    shown = 0
    while not work.done() or shown < len(phases()):
        if shown >= len(known := phases()):
            wait([work], SECONDS)
            continue
        description, total, _ = known[shown]
        with progress(description, total) as advance:
            done, ended = 0, False
            while done < total and not ended:
                ended = work.done()
                if shown < len(known := phases()):
                    advance(known[shown][2] - done)
                    done = known[shown][2]
                if done < total:
                    wait([work], SECONDS)
        shown += 1
