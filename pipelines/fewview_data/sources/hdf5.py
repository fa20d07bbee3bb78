"""HDF5 files of many clouds, as PointNet and ScanObjectNN publish them."""

import functools
import io
import posixpath
import re
from collections import Counter
from collections.abc import Sequence

import h5py
import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.names import SPLIT_FOLDERS
from fewview_data.files.source import Source, composed
from fewview_data.sources.folders import Place
from fewview_data.sources.label_files import read_class_names, split_in_name
from fewview_data.sources.scans import is_published_scan
from fewview_render.geometry import PointCloud, check_count, to_colours
from fewview_render.readers.columns import cloud_from_table
from fewview_render.readers.scanobjectnn import CLASSES

HDF5_SUFFIXES = (".h5", ".hdf5")
MAX_BYTES = 1 << 30
MAX_OBJECTS = 1_000_000
NAMES_FILE = "shape_names.txt"
_NAMES_FILES = re.compile(r"(?:.*(?:shape|class|label)_?names.*|classes|labels|all_object_categories)\.txt")
_NAMES_ARRAYS = ("shape_names", "class_names", "label_names", "classes")


def is_hdf5(path: str) -> bool:
    return path.lower().endswith(HDF5_SUFFIXES)


def revision_of(name: str) -> int:
    """Before 0.3.0, every HDF5 file was read as ScanObjectNN's."""
    file = name.rpartition("#")[0]
    return int(is_hdf5(file) and not is_published_scan(file))


def file_places(paths: Sequence[str]) -> list[Place]:
    """A file goes by its own name unless another has the same. That name, or its folder, says the split."""
    uses = Counter(posixpath.basename(path) for path in paths)
    places = []
    for path in paths:
        *folders, name = path.split("/")
        by_folder = [SPLIT_FOLDERS[part.lower()] for part in folders if part.lower() in SPLIT_FOLDERS]
        split = split_in_name(name)[0] or (by_folder[-1] if by_folder else None)
        alone = uses[name] == 1 or is_published_scan(path)  # a store holds only one variant of those
        places.append(Place(composed(name if alone else path), "cloud", split))
    return places


def read_labels(source: Source, path: str) -> tuple[list[str | None], list[str]]:
    """The class of each object, and all classes in their published order where the file has names."""
    with _open(source, path) as file:
        if not isinstance(file.get("data"), h5py.Dataset):
            raise InputError("it lacks the array `data`")
        shape = file["data"].shape
        if len(shape) != 3 or not 3 <= shape[2] <= 32 or shape[0] > MAX_OBJECTS:
            raise InputError(
                f"`data` is {list(shape)}, not [up to {MAX_OBJECTS:,} objects, points, 3 or more]"
            )
        check_count(shape[1], "points")
        array = file.get("label", file.get("labels"))
        if array is None:
            return [None] * shape[0], []
        if not isinstance(array, h5py.Dataset) or array.size != shape[0]:
            raise InputError(f"`label` must hold one class for each of the {shape[0]:,} objects")
        if h5py.check_string_dtype(array.dtype):
            return [label or None for label in _texts(array[()])], []
        labels = array[()].ravel()
        names, origin = _class_names(source, path, file)
    if labels.dtype.kind not in "iuf" or not (labels >= 0).all() or (labels % 1).any():
        raise InputError("its labels are not whole numbers from 0 up")
    numbers = labels.astype(np.int64).tolist()
    if not names:
        return [str(number) for number in numbers], []
    if unknown := set(numbers) - names.keys():
        raise InputError(f"it has the label {max(unknown)}, but {origin} names {min(names)} to {max(names)}")
    return [names[number] for number in numbers], list(names.values())


def read_cloud(source: Source, path: str, stamp: str, row: int, keep_background: bool) -> PointCloud:
    """+y is up in both data sets. Further columns, or further arrays, hold normals and colours."""
    file = _cached(source, path, stamp)
    table = file["data"][row]

    def per_point(*names: str) -> np.ndarray | None:
        name = next((name for name in names if name in file), None)
        expected = table.shape[:1] if name == "mask" else (len(table), 3)
        if name and (shape := file[name].shape[1:]) != expected:
            raise InputError(f"`{name}` has the shape {shape} for each object, but needs {expected}")
        return file[name][row] if name else None

    mask = per_point("mask")
    kept = slice(None) if mask is None or keep_background else mask != -1
    cloud = cloud_from_table(table[kept])
    if (normals := per_point("normal", "normals")) is not None:
        cloud.normals = normals[kept]
    if (colours := per_point("color", "colors", "colour", "colours", "rgb")) is not None:
        cloud.colours = to_colours(colours[kept])
    cloud.up = "y"
    return cloud


def _class_names(source: Source, path: str, file: h5py.File) -> tuple[dict[int, str], str]:
    """From the file itself or the nearest list, and where they stand. ScanObjectNN's come with neither."""
    for key in _NAMES_ARRAYS:
        values = file[key][()] if isinstance(file.get(key), h5py.Dataset) else file.attrs.get(key)
        if values is not None and np.asarray(values).dtype.kind in "OSU":
            return dict(enumerate(_texts(values))), f"`{key}`"
    folders = path.split("/")[:-1]
    depths = range(len(folders), -1, -1)
    if is_published_scan(path):  # a list further up, or among another set's files, is that set's
        beside = [other for other in source.files if is_hdf5(other) and other.split("/")[:-1] == folders]
        depths = depths[:1] if all(map(is_published_scan, beside)) else range(0)
    for depth in depths:
        if found := _names_file(source, "/".join(folders[:depth])):
            return read_class_names(source.read(found), source.describe(found)), posixpath.basename(found)
    if is_published_scan(path) or "mask" in file:
        return dict(enumerate(CLASSES)), "ScanObjectNN"
    return {}, ""


def _names_file(source: Source, folder: str) -> str | None:
    usual = posixpath.join(folder, NAMES_FILE)
    if source.stamp(usual) != "absent":  # also beside a single file, where nothing else is listed
        return usual
    inside = [path for path in source.files if posixpath.dirname(path) == folder]
    found = [path for path in inside if _NAMES_FILES.fullmatch(posixpath.basename(path).lower())]
    if len({source.read(path) for path in found}) > 1:
        raise InputError(
            f"both {found[0]} and {found[1]} may name its classes; call the right one {NAMES_FILE}"
        )
    return found[0] if found else None


def _texts(values: np.ndarray) -> list[str]:
    texts = np.ravel(values).tolist()
    return [(text.decode(errors="replace") if isinstance(text, bytes) else text).strip() for text in texts]


def _open(source: Source, path: str) -> h5py.File:
    if source.root.local and not source.zip_stamp:
        return h5py.File(source.root.local / path, locking=False)
    return h5py.File(io.BytesIO(source.read(path, MAX_BYTES)))


@functools.lru_cache(maxsize=2)
def _cached(source: Source, path: str, stamp: str) -> h5py.File:
    return _open(source, path)
