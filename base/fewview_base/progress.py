"""Progress on standard error: a bar on a terminal, and a plain line now and then in a log."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Protocol

LOG_SECONDS = 10.0


class Advance(Protocol):
    def __call__(self, n: int = 1) -> None: ...


Progress = Callable[[str, int], contextlib.AbstractContextManager[Advance]]


@contextlib.contextmanager
def no_progress(description: str, total: int) -> Iterator[Advance]:
    yield lambda n=1: None


def progress(description: str, total: int) -> contextlib.AbstractContextManager[Advance]:
    return (_bar if sys.stderr.isatty() else _lines)(description, total)


@contextlib.contextmanager
def _bar(description: str, total: int) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("left"),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda n=1: bar.advance(task, n)


@contextlib.contextmanager
def _lines(description: str, total: int) -> Iterator[Advance]:
    started = printed = time.monotonic()
    done = 0

    def say(timing: str) -> None:
        print(f"{description}: {done:,}/{total:,}{timing}", file=sys.stderr, flush=True)

    def advance(n: int = 1) -> None:
        nonlocal done, printed
        done += n
        now = time.monotonic()
        if now - printed >= LOG_SECONDS and 0 < done < total:
            printed = now
            say(f", {timedelta(seconds=round((now - started) * (total - done) / done))} left")

    yield advance
    say(f" in {timedelta(seconds=round(time.monotonic() - started))}")
