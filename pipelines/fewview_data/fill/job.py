"""Bringing a store up to date with a source, whatever the samples are made from."""

import contextlib
import dataclasses
import hashlib
import itertools
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from fewview_base.errors import InputError
from fewview_base.progress import progress
from fewview_data.files.lease import exclusive
from fewview_data.files.location import Location
from fewview_data.files.source import Source, composed
from fewview_data.fill.chunks import ATTEMPTS, ChunkMaker, Made
from fewview_data.fill.moves import moved_away, note_arrivals
from fewview_data.fill.revisions import require_offered, superseded_labels, superseded_pictures
from fewview_data.store.commits import STATUS, CommitLog, Status, write_status
from fewview_data.store.manifest import Manifest
from fewview_data.store.problems import sample_notes
from fewview_data.store.reader import FILES
from fewview_data.store.samples import Entry, Failure, Item, Remark, Row
from fewview_data.store.shards import shard_schema

Connect = Callable[[], contextlib.AbstractContextManager[Any]]
# Up to here, the work takes about as long as Ray's start.
SMALL_ITEMS = 1000
SMALL_PIXELS = 600_000_000


@dataclass(frozen=True)
class Job:
    source: Source
    manifest: Manifest
    items: Sequence[Item]
    make: Callable[[Item], Row]
    """Runs on the workers. An exception fails that item alone."""
    columns: dict[str, pa.DataType] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """Files for the whole store. They must follow from the manifest."""
    notes: Sequence[str] = ()
    """What the user should know about the source."""
    failed: Sequence[Failure] = ()
    """What was found wrong while listing the items."""
    passed_over: Sequence[Item] = ()
    """The samples, or the files of many samples, that the source has but a filter leaves out."""
    check_held: Callable[[Iterable[Entry]], None] = lambda entries: None
    """Raises if the items must not join the samples that the store has."""
    revision_of: Callable[[str], int] = lambda name: 0
    """Of a sample's name. One that was made under a lower revision is made again, or leaves the store."""
    activity: str = "Preparing"
    timeout: float = 300.0
    """Seconds that one item may take."""
    graphics: bool = False
    """The work needs a process of its own for an OpenGL context, and a GPU where there is one."""
    stays_local: bool = False
    """However large it is, a private Ray would only add its start and its memory. A cluster is still used."""
    wants_gpu: bool = False
    """The work runs a network, which stays loaded on a GPU where there is one."""


@dataclass(frozen=True)
class FillResult:
    samples: int
    written: int
    reused: int
    failed: list[Failure]
    notes: list[str]


def fill(
    job: Job, where: str | Path | Location, connect: Connect, prune: bool = False, small_here: bool = False
) -> FillResult:
    """Make the items that are new or changed. `connect` gives a Ray, and is called only if one is needed.

    With `small_here`, a small job runs without Ray.
    """
    store = Location.of(where)
    if not job.items:
        causes = "".join(f"; {failure.path}: {failure.reason}" for failure in job.failed[:3])
        raise InputError(f"{job.source.root} holds no samples{causes}")
    _existing_manifest(store, job.manifest)  # before locking, so that a refusal leaves no trace
    with exclusive(store) as confirm, contextlib.ExitStack() as ray:
        existing = _existing_manifest(store, job.manifest)
        log = CommitLog(store)
        lost = log.lost_shards()
        for shard in lost:
            (store / STATUS).delete()
            log.forget(shard)
        held = {name: entry for name, (entry, _, _) in log.live().items()}
        job.check_held(held.values())
        superseded = superseded_pictures(held, job.revision_of, job.manifest.levels)
        superseded |= superseded_labels(held, [*job.items, *job.passed_over])
        pending = [
            item
            for item in job.items
            if item.name in superseded or not _is_current(job.source, item, held.get(item.name))
        ]
        gone = _gone(held.keys(), job)
        offered = {item.name for item in job.items}
        require_offered(store, superseded - offered - (gone if prune else set()))
        here = small_here and (job.stays_local or _is_small(job, pending))
        if pending and not here:
            ray.enter_context(connect())
        if pending:
            (store / STATUS).delete()

        manifest = _widened(job.manifest, existing, list(held.values()))
        _describe(store, manifest, existing, job.files)
        arrivals = note_arrivals(store, offered - held.keys() if gone else set())
        maker = ChunkMaker(store, shard_schema(manifest, job.columns), job.make, job.timeout)
        with contextlib.closing(_made(job, maker, pending, here)) as results:
            failures = _commit(job, pending, results, log, confirm) if pending else {}
        moved = moved_away(log, manifest, gone, offered, arrivals)
        dropped = (gone if prune else moved) | (superseded & failures.keys())
        confirm()
        if dropped:
            (store / STATUS).delete()
        log.compact(dropped)
        (store / ATTEMPTS).delete()
        entries = [entry for entry, _, _ in log.live().values()]
        final = _widened(job.manifest, existing, entries)
        _describe(store, final, manifest, {})

        notes = [*job.notes, *sample_notes(entries, final)]
        if lost:
            notes.append(
                f"{len(lost):,} shards were missing or damaged; what the source still has was made again"
            )
        if moved:
            notes.append(Remark(f"{len(moved):,} samples have moved with their files"))
        if kept := gone - dropped:
            notes.append(f"{len(kept):,} samples are no longer in the source; --prune removes them")
        if redrawn := superseded & offered:
            notes.append(
                f"{len(redrawn):,} samples were drawn again, since their files are now read otherwise; "
                "any that failed has left the store"
            )
        if outdated := failures.keys() & held.keys() - superseded:
            notes.append(f"{len(outdated):,} samples failed but keep the images of their earlier files")
        failed = sorted([*job.failed, *failures.values()])
        write_status(store, Status(failed, [note for note in notes if not isinstance(note, Remark)]))
    return FillResult(
        len(entries), len(pending) - len(failures), len(job.items) - len(pending), failed, notes
    )


def _existing_manifest(store: Location, wanted: Manifest) -> Manifest | None:
    if store.is_vacant():
        return None
    existing = Manifest.read(store)
    if differences := existing.differences(wanted):
        raise InputError(
            f"{store} was made with {'; '.join(differences)}. Use the same settings, or another folder."
        )
    return existing


def _signature(source: Source, item: Item, side_files: Sequence[str]) -> str:
    stamps = [source.stamp(path) for path in (*item.files, *side_files)]
    described = (item.files, stamps, item.label, item.split, item.group, item.columns, item.payload)
    return hashlib.sha256(repr(described).encode()).hexdigest()[:32]


def _is_current(source: Source, item: Item, entry: Entry | None) -> bool:
    if entry is None or (entry.image_key and entry.hashed_split != item.hashed_split):
        return False
    return entry.signature == _signature(source, item, entry.side_files)


def _gone(names: Iterable[str], job: Job) -> set[str]:
    """The samples that the source no longer has. One whose files are there but unreadable is not gone."""
    offered = {item.name for item in job.items}
    failed = [composed(failure.path).split("/") for failure in job.failed]
    unread = {"/".join(parts[start:]) for parts in failed for start in range(len(parts))}
    unread |= {item.name for item in job.passed_over}
    return {name for name in names if name not in offered and not {name, name.rpartition("#")[0]} & unread}


def _widened(wanted: Manifest, existing: Manifest | None, entries: list[Entry]) -> Manifest:
    """Add the classes, and the unordered views, that only samples in the store have, and keep its format."""
    labels = {entry.label for entry in entries if entry.label}
    classes = wanted.classes if labels <= set(wanted.classes) else sorted(labels | set(wanted.classes))
    needed = max((entry.views.rfind("1") + 1 for entry in entries), default=0)
    cameras = existing.cameras[:needed] if existing and needed > wanted.camera_count else wanted.cameras
    version = (existing or wanted).version
    return wanted.model_copy(update={"classes": classes, "cameras": cameras, "version": version})


def _describe(store: Location, manifest: Manifest, old: Manifest | None, files: dict[str, bytes]) -> None:
    if old is None or manifest.model_dump_json() != old.model_dump_json():
        manifest.write(store)
    for name, content in files.items():
        if not (store / FILES / name).exists():
            (store / FILES / name).write_bytes(content)


def _item_pixels(job: Job) -> int:
    return job.manifest.camera_count * math.prod(job.manifest.size)


def _is_small(job: Job, items: list[Item]) -> bool:
    return not job.graphics and len(items) <= min(SMALL_ITEMS, SMALL_PIXELS // _item_pixels(job))


def _made(job: Job, maker: ChunkMaker, items: list[Item], here: bool) -> Generator[list[Made], None, None]:
    if here:
        from fewview_data.fill.local_workers import map_chunks_here

        yield from map_chunks_here(maker, items, _item_pixels(job))
    else:
        from fewview_data.fill.ray_workers import map_chunks

        yield from map_chunks(maker, items, _item_pixels(job), job.graphics, job.wants_gpu)


def _commit(
    job: Job, pending: list[Item], results: Iterator[list[Made]], log: CommitLog, confirm: Callable[[], None]
) -> dict[str, Failure]:
    """Workers write the shards, but only the holder of the lease commits them."""
    items = {item.name: item for item in pending}
    failures = {}
    with progress(job.activity, len(pending)) as advance:
        for made in itertools.chain.from_iterable(results):
            if made.shard:
                confirm()
                entries = [
                    dataclasses.replace(
                        e,
                        signature=_signature(job.source, items[e.name], e.side_files),
                        revision=job.revision_of(e.name),
                        levels=job.manifest.levels,
                    )
                    for e in made.entries
                ]
                log.commit(made.shard, entries)
            for name, reason in made.reasons.items():
                failures[name] = _failure(job.source, items[name], reason)
            advance(len(made.entries) + len(made.reasons))
    return failures


def _failure(source: Source, item: Item, reason: str) -> Failure:
    """Blame the file that the reason begins with, or else the item's first."""
    for path in item.files:
        for mention in (source.describe(path), path, path.rpartition("/")[2]):
            if reason.startswith(f"{mention}: "):
                return Failure(source.describe(path), reason.removeprefix(f"{mention}: "))
    return Failure(source.describe(item.files[0] if item.files else item.name), reason)
