"""A worker's progress, shown by the command that waits for it. It travels in a file that both can see."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from fewview_base.errors import WorkError
from fewview_base.progress import Advance, Progress, progress
from fewview_data.files.location import Location

SECONDS = 0.5
FILE = "progress.json"
STOP = "stop"


def relay(folder: Location) -> Progress:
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


def follow(folder: Location, ended: threading.Event, look: Callable[[], None]) -> None:
    """Show each phase in turn. `look` is called now and then; if it raises, the work stops."""
    shown, done, last_look = -1, 0, False
    try:
        with contextlib.ExitStack() as bar:
            while not last_look:
                last_look = ended.wait(SECONDS)
                look()
                for number, (description, total, count) in enumerate(_phases(folder)):
                    if number > shown:
                        bar.close()
                        shown, done, advance = number, 0, bar.enter_context(progress(description, total))
                    if number == shown:
                        advance(count - done)
                        done = count
    except BaseException:  # Tune stops a trial with SystemExit.
        (folder / STOP).write_bytes(b"")
        raise


def _phases(folder: Location) -> list[list[Any]]:
    with contextlib.suppress(OSError, ValueError):  # The file is not there yet, or is being replaced.
        return list(json.loads((folder / FILE).read_bytes()))
    return []
