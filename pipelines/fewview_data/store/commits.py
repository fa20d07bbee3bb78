"""The commit records of a store. A shard counts only once its record is written."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.store.samples import Entry, Failure
from fewview_data.store.shards import SHARDS, read_shard, shard_file, write_shard

COMMITS = "commits"
STATUS = "status.json"


@dataclass(frozen=True)
class Commit:
    shard: str
    sequence: int
    """Of two rows with one name, the one committed later counts."""
    entries: list[Entry]
    size: int | None = None
    """Of the shard in bytes, so that a listing shows one that a copy has cut short."""


@dataclass(frozen=True)
class Status:
    """Written when a fill ends. A store without it is unfinished."""

    failed: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


_COMMIT, _STATUS = TypeAdapter(Commit), TypeAdapter(Status)


class CommitLog:
    def __init__(self, store: Location) -> None:
        self.store = store
        records = [file for file in (store / COMMITS).children() if file.name.endswith(".json")]
        with ThreadPoolExecutor(1 if store.local else 32) as pool:  # on S3 the time is all waiting
            self.commits = {commit.shard: commit for commit in pool.map(_read_commit, records) if commit}
        self._sequence = max((commit.sequence for commit in self.commits.values()), default=0)

    def live(self) -> dict[str, tuple[Entry, str, int]]:
        """Each sample's entry, shard and row in that shard, by name."""
        return {
            entry.name: (entry, commit.shard, row)
            for commit in sorted(self.commits.values(), key=lambda commit: commit.sequence)
            for row, entry in enumerate(commit.entries)
        }

    def commit(self, shard: str, entries: list[Entry]) -> None:
        self._sequence += 1
        self.commits[shard] = Commit(
            shard, self._sequence, entries, shard_file(self.store, shard).info().size
        )
        self._record(shard).write_bytes(_COMMIT.dump_json(self.commits[shard]))

    def lost_shards(self) -> list[str]:
        """Those that are gone, or no longer of their size."""
        sizes = {
            file.base_name.removesuffix(".parquet"): file.size for file in (self.store / SHARDS).listing()
        }
        return [
            shard
            for shard, commit in self.commits.items()
            if shard not in sizes or commit.size not in (None, sizes[shard])
        ]

    def forget(self, shard: str) -> None:
        self._record(shard).delete()
        del self.commits[shard]

    def compact(self, dropped: set[str]) -> None:
        """Leave each sample in the shards once, and the dropped ones not at all."""
        live = self.live()
        # Oldest first: a kill in between must not bring an older version of a row back to life.
        for old in sorted(self.commits.values(), key=lambda commit: commit.sequence):
            kept = [
                row
                for row, entry in enumerate(old.entries)
                if live[entry.name][1] == old.shard and entry.name not in dropped
            ]
            if len(kept) < len(old.entries):
                if kept:
                    table = read_shard(shard_file(self.store, old.shard)).take(kept)
                    self.commit(write_shard(self.store, table), [old.entries[row] for row in kept])
                self.forget(old.shard)
        folder = self.store / SHARDS
        for entry in folder.listing():
            if entry.base_name.removesuffix(".parquet") not in self.commits:
                (folder / entry.base_name).delete()

    def _record(self, shard: str) -> Location:
        return self.store / COMMITS / f"{shard}.json"


def read_status(store: Location) -> Status | None:
    try:
        return _STATUS.validate_json((store / STATUS).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def write_status(store: Location, status: Status) -> None:
    (store / STATUS).write_bytes(_STATUS.dump_json(status, indent=1))


def _read_commit(record: Location) -> Commit | None:
    try:
        return _COMMIT.validate_json(record.read_bytes())
    except FileNotFoundError:  # a writer has just replaced it
        return None
    except ValidationError:
        raise InputError(f"{record} is damaged; delete it and fill the store again") from None
