"""Reading a store. Imports neither Ray, torch nor numba."""

import functools
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion
from fewview_data.files.location import Location
from fewview_data.files.names import natural_key
from fewview_data.store.commits import CommitLog, read_status
from fewview_data.store.manifest import Manifest
from fewview_data.store.shards import depth_column, read_cells, read_shard, shard_file, view_column
from fewview_data.store.splits import assign_splits
from fewview_render.codec import decode_depth, decode_image

FILES = "files"
SPLITS = ("train", "validation", "test", "all")


class Store:
    """Samples numbered in the natural order of their names, however they fell into shards."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.manifest = Manifest.read(location)
        self.status = read_status(location)
        live = CommitLog(location).live()
        self.names = sorted(live, key=natural_key)
        self.entries = [live[name][0] for name in self.names]
        self._places = [live[name][1:] for name in self.names]

    @classmethod
    def open(cls, where: str | Path | Location, unfinished: bool = False) -> "Store":
        """A store that is only part filled is refused by default, since its scores would mislead."""
        store = cls(Location.of(where))
        if store.status is None and not unfinished:
            raise InputError(
                f"{store.location} is unfinished: wait for the command that fills it, or run that again"
            )
        return store

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.location, self.fingerprint)

    def __len__(self) -> int:
        return len(self.names)

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.manifest.fingerprinted())
        for entry in self.entries:
            digest.update(entry.digest.encode())
        return digest.hexdigest()[:32]

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """[rows] positions in `manifest.classes`, and -1 for no class."""
        numbers = {name: number for number, name in enumerate(self.manifest.classes)}
        return np.array([numbers.get(entry.label or "", -1) for entry in self.entries], np.int64)

    @functools.cached_property
    def available(self) -> np.ndarray:
        """[rows, cameras] whether there is an image."""
        count = self.manifest.camera_count
        flags = "".join(entry.views.ljust(count, "0") for entry in self.entries)
        return np.frombuffer(flags.encode(), np.uint8).reshape(len(self), count) == ord("1")

    @functools.cached_property
    def _splits(self) -> np.ndarray:
        return np.array(assign_splits(self.manifest, self.entries), object)

    def split(self, name: str) -> np.ndarray:
        """Row numbers. `train` leaves out the rows that are held out for validation."""
        if name not in SPLITS:
            raise InputError(f"There is no split {name!r}. {suggestion(name, SPLITS)}")
        return np.arange(len(self)) if name == "all" else np.flatnonzero(self._splits == name)

    def encoded(self, rows: Iterable[int], cameras: Iterable[int]) -> list[bytes | None]:
        """The image file of each (row, camera) pair, or None where the camera has none."""
        return self._cells(rows, cameras, view_column)

    def images(self, rows: Iterable[int], cameras: Iterable[int]) -> list[np.ndarray]:
        """For each pair, uint8 [H, W] grey or [H, W, 3] RGB. A view that is not available is black."""
        return [
            np.zeros(self.manifest.size, np.uint8) if content is None else decode_image(content)
            for content in self.encoded(rows, cameras)
        ]

    def depths(self, rows: Iterable[int], cameras: Iterable[int]) -> list[np.ndarray]:
        """For each pair, the [H, W] depth map."""
        if not self.manifest.depth:
            raise InputError(f"{self.location} has no depth maps; render a store with --depth")
        return [decode_depth(content) for content in self._cells(rows, cameras, depth_column)]

    def column(self, name: str) -> list[Any]:
        """One value for each row, from a column such as `people` or `pose`."""
        values = {
            shard: read_shard(shard_file(self.location, shard), [name])[name].to_pylist()
            for shard in {shard for shard, _ in self._places}
        }
        return [values[shard][row] for shard, row in self._places]

    def file(self, name: str) -> bytes:
        """A file that belongs to the whole store, such as a camera's coverage mask."""
        return (self.location / FILES / name).read_bytes()

    def _cells(self, rows: Iterable[int], cameras: Iterable[int], column: Callable[[int], str]) -> list[Any]:
        pairs = list(zip(rows, cameras, strict=True))
        by_shard: dict[str, dict[int, tuple[int, str]]] = {}
        for index, (row, camera) in enumerate(pairs):
            if self.available[row, camera]:
                shard, shard_row = self._places[row]
                by_shard.setdefault(shard, {})[index] = shard_row, column(int(camera))
        found: dict[int, Any] = {}
        for shard, cells in by_shard.items():
            values = read_cells(shard_file(self.location, shard), list(cells.values()))
            found.update(zip(cells, values, strict=True))
        return [found.get(index) for index in range(len(pairs))]


@functools.lru_cache(maxsize=4)
def _reopen(location: Location, fingerprint: str) -> Store:
    store = Store.open(location)
    if store.fingerprint != fingerprint:
        raise InputError(f"{location} has changed since this command opened it")
    return store
