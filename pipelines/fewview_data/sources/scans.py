"""ScanObjectNN as published: HDF5 files of many objects, or .bin files with a split file."""

import functools
import io
import posixpath
import re
from collections.abc import Sequence

import h5py
import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.sources.folders import Place
from fewview_render.geometry import check_count
from fewview_render.readers.scanobjectnn import CLASSES

HDF5_SUFFIXES = (".h5", ".hdf5")
MAX_HDF5_BYTES = 1 << 30
MAX_HDF5_OBJECTS = 1_000_000
_SPLIT_WORD = re.compile(r"train(?:ing)?|test(?:ing)?")


def is_scan_extra(path: str) -> bool:
    """The published folders keep point indices and part labels beside each object."""
    return path.lower().endswith(("_indices.bin", "_part.bin"))


def require_one_variant(source: Source, paths: Sequence[str]) -> None:
    """The variants hold the same objects under other splits, so together they would leak test objects."""
    published = [path for path in paths if "objectdataset" in path.lower()]
    variants = {_SPLIT_WORD.sub("*", path.lower()): _SPLIT_WORD.sub("*", path) for path in published}
    if len(variants) > 1:
        raise InputError(
            f"{source.root} holds {len(variants)} variants of ScanObjectNN, which share objects. "
            f"Choose one, such as --only '{min(variants.values(), key=len)}'."
        )


def hdf5_places(source: Source, path: str) -> list[Place]:
    """One for each object in the file, in order. The file's name says the split."""

    with _open_hdf5(source, path) as file:
        if not all(isinstance(file.get(name), h5py.Dataset) for name in ("data", "label")):
            raise InputError("it lacks the array `data` or `label`")
        shape = file["data"].shape
        if len(shape) != 3 or shape[2] != 3 or file["label"].size != shape[0] or shape[0] > MAX_HDF5_OBJECTS:
            raise InputError(
                f"`data` must be [up to {MAX_HDF5_OBJECTS:,} objects, points, 3], with a label each"
            )
        check_count(shape[1], "points")
        labels = file["label"][()].ravel()
    if not np.isin(labels, range(len(CLASSES))).all():
        raise InputError(f"its labels are not ScanObjectNN's, which run from 0 to {len(CLASSES) - 1}")
    name = composed(posixpath.basename(path))
    word = _SPLIT_WORD.search(name.lower())
    split = None if not word else "test" if word[0].startswith("test") else "train"
    return [Place(f"{name}#{row:05}", CLASSES[int(label)], split) for row, label in enumerate(labels)]


def hdf5_object(source: Source, path: str, stamp: str, row: int) -> tuple[np.ndarray, np.ndarray | None]:
    """An object's points [N, 3], and its mask [N] where the file has one."""
    file = _cached_hdf5(source, path, stamp)
    return file["data"][row], file["mask"][row] if "mask" in file else None


def _open_hdf5(source: Source, path: str) -> h5py.File:

    if source.root.local and not source.zip_stamp:
        return h5py.File(source.root.local / path, locking=False)
    return h5py.File(io.BytesIO(source.read(path, MAX_HDF5_BYTES)))


@functools.lru_cache(maxsize=2)
def _cached_hdf5(source: Source, path: str, stamp: str) -> h5py.File:
    return _open_hdf5(source, path)


def read_split_file(content: bytes, name: str) -> dict[str, tuple[str, str]]:
    """The class and split of each file name, from lines such as `005_00020.bin 0` and `014_00018.bin 0 t`."""
    listed: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(content.decode("utf-8-sig", errors="replace").splitlines(), 1):
        if not (fields := re.findall(r"""[^\s,;"']+""", line.lower())):
            continue
        label = fields[1] if len(fields) > 1 else ""
        if not re.fullmatch(r"\d{1,2}", label) or int(label) >= len(CLASSES) or fields[2:] not in ([], ["t"]):
            raise InputError(
                f"{name}, line {number}: expected a file name, a label from 0 to {len(CLASSES) - 1}, "
                f"and `t` for a test object, but found {line[:60]!r}"
            )
        entry = CLASSES[int(label)], "test" if fields[2:] else "train"
        if listed.setdefault(posixpath.basename(fields[0]), entry) != entry:
            raise InputError(f"{name}, line {number}: {fields[0]} is listed twice, and differently")
    return listed


def apply_split_file(places: Sequence[Place], listed: dict[str, tuple[str, str]], name: str) -> list[Place]:
    """A file that is not listed gets no class, so that it enters no split."""
    entries = [listed.get(posixpath.basename(place.name).lower()) for place in places]
    if not any(entries):
        raise InputError(f"{name} lists none of the files, such as {places[0].name}")
    return [Place(place.name, *entry or (None, None)) for place, entry in zip(places, entries, strict=True)]
