"""ScanObjectNN as published: the variants of its HDF5 files, and the split file of its .bin files."""

import posixpath
import re
from collections.abc import Sequence

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.files.source import Source
from fewview_data.sources.folders import Place
from fewview_data.sources.label_files import TABLE_SUFFIXES, split_in_name
from fewview_render.readers.scanobjectnn import CLASSES

SPLIT_FILE = "main_split.txt"
_SPLIT_WORD = re.compile(r"train(?:ing)?|test(?:ing)?")


def is_published_scan(path: str) -> bool:
    return "objectdataset" in posixpath.basename(path).lower()


def is_scan_extra(path: str) -> bool:
    """The published folders keep point indices and part labels beside each object."""
    return path.lower().endswith(("_indices.bin", "_part.bin"))


def require_one_variant(source: Source, paths: Sequence[str], stored: Sequence[str] = ()) -> None:
    """The variants hold the same objects under other splits, so together they would leak test objects."""
    published = [path for path in paths if is_published_scan(path)]
    variants = {_SPLIT_WORD.sub("*", path.lower()): _SPLIT_WORD.sub("*", path) for path in published}
    if len(variants) > 1:
        raise InputError(
            f"{source.root} holds {len(variants)} variants of ScanObjectNN, which share objects. "
            f"Choose one, such as --only '{min(variants.values(), key=len)}'."
        )
    for path in filter(is_published_scan, stored) if variants else ():
        # The source may have been named by an outer folder then, or by an inner one.
        ours, theirs = f"/{min(variants)}", f"/{_SPLIT_WORD.sub('*', path.lower())}"
        if not (ours.endswith(theirs) or theirs.endswith(ours)):
            raise InputError(
                f"The store holds {path}, another variant of ScanObjectNN that shares objects with "
                f"{published[0]}. Fill a new folder."
            )


def find_split_file(source: Source, given: str | Location | None) -> tuple[bytes, str] | None:
    """The content and name of ScanObjectNN's kind of split file: the one given, or one beside .bin files."""
    if given and (file := Location.of(given)).info().is_file:
        content = file.read_bytes()
        is_other = file.name.lower().endswith(TABLE_SUFFIXES) or split_in_name(file.name)[0]
        first = content.lstrip().partition(b"\n")[0].lower()
        headed = re.search(rb"class|label|split", first)
        return (content, str(file)) if b".bin" in first or not (is_other or headed) else None
    found = [path for path in source.files if posixpath.basename(path).lower() == SPLIT_FILE]
    if found and not given and any(path.lower().endswith(".bin") for path in source.files):
        return source.read(found[0]), source.describe(found[0])
    return None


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
