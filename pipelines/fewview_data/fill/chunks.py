"""What a worker does: turn a chunk of items into shards, and get past an item that kills it."""

import bisect
import contextlib
import faulthandler
import itertools
import json
import math
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from fewview_base.errors import WorkError, failure_reason
from fewview_data.files.location import Location
from fewview_data.store.contents import image_key
from fewview_data.store.samples import Entry, Item, Row
from fewview_data.store.shards import depth_column, row_digest, view_column, write_shard

ATTEMPTS = "attempts"
CHUNK_ITEMS = range(4, 129)
CHUNK_PIXELS = 200_000_000
RUN_ITEMS = 512
RUN_SHARD_PIXELS = 20_000_000
CRASHES_TO_BLAME = 2  # one could be a machine going down for reasons of its own
SPARE_TRIES = 10
GRACE_SECONDS = 5.0
DYING = "workers keep dying, and no one sample is the cause"
CRASHED = "crashed its worker each time it was tried; it may need more memory than there is"


@dataclass(frozen=True)
class Chunk:
    items: list[Item]
    shard_items: int = CHUNK_ITEMS[-1]
    """How many a worker holds before it writes them."""
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def most_tries(self) -> int:
        return CRASHES_TO_BLAME * len(self.items) + SPARE_TRIES


def chunked(items: list[Item], item_pixels: int, workers: int, each: int) -> list[Chunk]:
    """About `each` for each worker, dealt out like cards, since large files tend to stand together."""
    size = min(max(len(items) // (workers * each), CHUNK_ITEMS[0]), CHUNK_ITEMS[-1])
    size = min(size, max(CHUNK_PIXELS // item_pixels, 1))
    if items[0].keyframe is not None:
        held = min(size, max(RUN_SHARD_PIXELS // item_pixels, 1))
        return [Chunk(run, held) for run in _runs(items, size, workers)]
    count = math.ceil(len(items) / size)
    return [Chunk(items[start::count]) for start in range(count)]


def _runs(items: list[Item], size: int, workers: int) -> list[list[Item]]:
    """A run is decoded from the keyframe before it, so it spans several, and starts at one if it can."""
    starts = [0, *(n for n in range(1, len(items)) if items[n].keyframe != items[n - 1].keyframe)]
    length = max(size, min(4 * len(items) / len(starts), RUN_ITEMS))
    count = workers * math.ceil(len(items) / (workers * length))
    cuts = {0, len(items)}
    for even in (len(items) * number // count for number in range(1, count)):
        after = bisect.bisect(starts, even)
        nearest = min(starts[after - 1 : after + 1], key=lambda start: abs(start - even))
        cuts.add(nearest if abs(nearest - even) <= len(items) / count / 5 else even)
    return [items[start:end] for start, end in itertools.pairwise(sorted(cuts))]


def stopped(cause: str) -> WorkError:
    return WorkError(f"{cause.rstrip('.')}. What was finished is kept; run the command again.")


@dataclass(frozen=True)
class Made:
    shard: str | None
    entries: list[Entry]
    reasons: dict[str, str]
    """Why each of the other items failed, by name."""


@dataclass(frozen=True)
class ChunkMaker:
    store: Location
    schema: pa.Schema
    make: Callable[[Item], Row]
    timeout: float

    def __call__(self, chunk: Chunk) -> list[Made]:
        attempt = _Attempt(self.store / ATTEMPTS / chunk.key, self.timeout)
        if attempt.earlier > chunk.most_tries:  # Ray would try for ever
            raise WorkError(DYING)
        starts = range(0, len(chunk.items), chunk.shard_items)
        return [self._shard(chunk.items[start : start + chunk.shard_items], attempt) for start in starts]

    def _shard(self, items: list[Item], attempt: "_Attempt") -> Made:
        rows, entries, reasons = [], [], {}
        for item in items:
            if verdict := attempt.verdict(item.name):
                reasons[item.name] = verdict
                continue
            with attempt.watching(item.name):
                try:
                    row = self.make(item)
                except WorkError:  # such as a missing library, which would fail them all
                    raise
                except Exception as error:  # readers of other people's formats raise anything
                    reasons[item.name] = failure_reason(error)
                    continue
            values = {"name": item.name, "label": item.label, "split": item.split}
            rows.append(
                values
                | item.columns
                | row.columns
                | {view_column(camera): view for camera, view in enumerate(row.views)}
                | {depth_column(camera): depth for camera, depth in enumerate(row.depths)}
            )
            entries.append(_entry(item, row, rows[-1]))
        shard = write_shard(self.store, pa.Table.from_pylist(rows, self.schema)) if rows else None
        return Made(shard, entries, reasons)


def _entry(item: Item, row: Row, values: dict[str, Any]) -> Entry:
    views = "".join("0" if view is None else "1" for view in row.views)
    return Entry(
        item.name,
        item.label,
        item.split,
        views,
        row_digest(values),
        side_files=row.side_files,
        view_hashes=row.view_hashes,
        group=item.group,
        unlabelled="people" in values and values["people"] is None,
        hashed_split=item.hashed_split,
        image_key=image_key(row.views),
        aligned_key=row.aligned_key,
    )


class _Attempt:
    """A chunk is run again when its worker dies. A note in the store tells the next try what happened.

    The first try only leaves the note. Later ones count a crash against each item before they start it,
    and take that back when they outlive it.
    """

    def __init__(self, note: Location, timeout: float) -> None:
        self.note, self.timeout = note, timeout
        self.earlier = 0
        self.crashes: dict[str, int] = {}
        self.hung: list[str] = []
        if note.exists():
            self.earlier, self.crashes, self.hung = json.loads(note.read_bytes())
        self._save()

    def verdict(self, name: str) -> str | None:
        if name in self.hung:
            return f"took longer than the limit of {self.timeout:g} s, which --timeout raises"
        return CRASHED if self.crashes.get(name, 0) >= CRASHES_TO_BLAME else None

    @contextlib.contextmanager
    def watching(self, name: str) -> Iterator[None]:
        self._count(name, +1)
        alarm = threading.Timer(self.timeout, self._give_up, [name])
        alarm.start()
        # Code that hangs while it holds the interpreter stops the alarm too, but not this.
        faulthandler.dump_traceback_later(self.timeout + GRACE_SECONDS, exit=True, file=2)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
            alarm.cancel()
        self._count(name, -1)

    def _count(self, name: str, step: int) -> None:
        if self.earlier:
            self.crashes[name] = self.crashes.get(name, 0) + step
            self._save()

    def _give_up(self, name: str) -> None:
        self.hung.append(name)
        self._save()
        os._exit(1)

    def _save(self) -> None:
        self.note.write_bytes(json.dumps([self.earlier + 1, self.crashes, self.hung]).encode(), durable=False)
