"""Reading a store. Imports neither Ray, torch nor numba."""

import functools
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion
from fewview_data.files.location import Location
from fewview_data.files.names import natural_key
from fewview_data.store.commits import CommitLog, read_status
from fewview_data.store.contents import stored_image_keys
from fewview_data.store.manifest import Manifest
from fewview_data.store.problems import frame_split_problems, object_split_problems
from fewview_data.store.shards import depth_column, read_cells, read_shard, shard_file, view_column
from fewview_data.store.splits import SPLITS, assign_splits
from fewview_render.codec import decode_depth, decode_image

if TYPE_CHECKING:
    from fewview_data.store.dataset import StoreDataset

FILES = "files"


class Store:
    """Samples numbered in the natural order of their names, however they fell into shards."""

    def __init__(self, where: str | Path | Location, unfinished: bool = False) -> None:
        """A store that is only part filled is refused by default, since its scores would mislead."""
        self.location = location = Location.of(where)
        self.manifest = Manifest.read(location)
        self.status = read_status(location)
        if self.status is None and not unfinished:
            raise InputError(
                f"{location} is unfinished: wait for the command that fills it, or run that again"
            )
        live = CommitLog(location).live()
        self.names = sorted(live, key=natural_key)
        self.entries = [live[name][0] for name in self.names]
        self._places = [live[name][1:] for name in self.names]

    @classmethod
    def open(cls, where: str | Path | Location, unfinished: bool = False) -> "Store":
        return cls(where, unfinished)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.location, self.fingerprint)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        manifest = self.manifest
        splits = ", ".join(f"{name} {len(self.split(name)):,}" for name in SPLITS)
        classes = f" in {len(manifest.classes):,} classes" if manifest.kind == "objects" else ""
        return (
            f"<Store {self.location}: {len(self):,} {manifest.kind}{classes} ({splits}), "
            f"{manifest.camera_count} cameras, {manifest.size[0]} × {manifest.size[1]} pixels"
            f"{'' if self.status else ', unfinished'}>"
        )

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.manifest.fingerprinted())
        for entry in self.entries:
            digest.update(entry.digest.encode())
        if self.manifest.version > 1:  # its splits also rest on what the rows' digests leave out
            digest.update(repr(self._splits.tolist()).encode())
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
        if name not in (known := [*SPLITS, "all"]):
            raise InputError(f"There is no split {name!r}. {suggestion(name, known)}")
        return np.arange(len(self)) if name == "all" else np.flatnonzero(self._splits == name)

    def split_problems(self) -> list[str]:
        """A sentence for each reason why training on these splits would mislead."""
        if self.manifest.kind == "frames":
            return frame_split_problems(self.column("people"), self._splits.tolist())
        return object_split_problems(self.manifest, self.entries, self._splits.tolist())

    @functools.cached_property
    def content_keys(self) -> list[str]:
        """For each row, 16 letters that follow from what it shows, and not from its name, split or labels."""
        return self._image_keys if self.manifest.version == 1 else [e.content_key for e in self.entries]

    def rows_with(self, content_keys: Iterable[str]) -> np.ndarray:
        """The rows with any of these contents. Unlike `content_keys`, it knows random poses of format 1."""
        wanted = set(content_keys)
        pairs = zip(self.entries, self._image_keys, strict=True)
        return np.flatnonzero([key in wanted or entry.aligned_key in wanted for entry, key in pairs])

    @functools.cached_property
    def repeated(self) -> np.ndarray:
        """The validation and test rows whose content also stands in an earlier split."""
        earlier: set[str] = set()
        rows = []
        for name in SPLITS:
            keys = {row: self.content_keys[row] for row in self.split(name).tolist()}
            rows += [row for row, key in keys.items() if key in earlier]
            earlier.update(keys.values())
        return np.array(sorted(rows), np.int64)

    @functools.cached_property
    def _image_keys(self) -> list[str]:
        rows = [(entry, *place) for entry, place in zip(self.entries, self._places, strict=True)]
        return stored_image_keys(self.location, self.manifest, rows)

    def dataset(self, split: str, transform: Callable[[Any], Any] | None = None) -> "StoreDataset":
        """A torch Dataset of (views, target).

        The views are float32 [cameras, 3, H, W] from 0 to 1, and `transform` is given all of them at once.
        The target is a class's number, or the positions [most people, 2] of a frame, padded with NaN.
        """
        from fewview_data.store.dataset import StoreDataset

        return StoreDataset(self, split, transform)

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
        """One value for each row, from a column such as `people` or `pose`; None where it has none."""
        values = {
            shard: read_shard(shard_file(self.location, shard), [name]).to_pydict().get(name)
            for shard in {shard for shard, _ in self._places}
        }
        return [column[row] if (column := values[shard]) else None for shard, row in self._places]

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
