"""What the benchmarks share: clocks, a child process's peak memory, and printing beside a target."""

import contextlib
import runpy
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    """Seconds on all of this process's threads together."""


def mean_cost(work: Callable[[Any], object], items: Sequence[Any]) -> Cost:
    """Per item, after one untimed call that pays for imports and compilation."""
    work(items[0])
    wall, cpu = time.perf_counter(), time.process_time()
    for item in items:
        work(item)
    return Cost((time.perf_counter() - wall) / len(items), (time.process_time() - cpu) / len(items))


def run_measured(command: Iterable[object]) -> tuple[float, int]:
    """The seconds that a command took, and the peak of its processes' proportional memory in bytes."""
    with tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=log)
        while True:
            try:
                # Often at first, for short commands; later the looking would slow the work.
                status = process.wait(timeout=min(0.05 + (time.perf_counter() - start) / 10, 2))
                break
            except psutil.TimeoutExpired:
                peak = max(peak, sum(map(_memory, [process, *process.children(recursive=True)])))
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()}{process.args} ended with status {status}")
    return time.perf_counter() - start, peak


@contextlib.contextmanager
def loopback_cluster() -> Iterator[Any]:
    """The tests' cluster: a head with a job server, to which `add_node` adds `ray start` processes."""
    fixtures = runpy.run_path(str(Path(__file__).resolve().parents[1] / "tests" / "conftest.py"))
    with fixtures["running_cluster"]() as cluster:
        yield cluster


def _memory(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.Error:
        return 0


def spread(folder: Path, pattern: str, count: int) -> list[Path]:
    """`count` of the matching files under `folder`, evenly spaced in name order."""
    files = sorted(folder.rglob(pattern))
    if not files:
        raise SystemExit(f"{folder} holds no {pattern} files")
    count = min(count, len(files))
    return [files[number * len(files) // count] for number in range(count)]


def print_ratio(what: str, ours: float, peer: float, target: float) -> None:
    """Times in seconds, and how many times faster ours is."""
    verdict = "met" if peer / ours >= target else "MISSED"
    times = f"{ours * 1e3:,.1f} ms against {peer * 1e3:,.1f} ms"
    print(f"{what}: {times}, {peer / ours:.1f}x (target {target:g}x, {verdict})", flush=True)
