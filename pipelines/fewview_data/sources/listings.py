"""Classes and splits from the tables and lists that come with a data set. They win over its folders."""

import functools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.files.names import SPLIT_FOLDERS, class_key
from fewview_data.files.source import Source
from fewview_data.sources.folders import Place, classes_of, one_spelling
from fewview_data.sources.label_files import (
    TABLE_SUFFIXES,
    LabelTable,
    read_label_table,
    read_object_list,
    split_in_name,
)
from fewview_data.sources.listed_rows import Listed, listed_rows
from fewview_data.sources.object_index import ObjectIndex, plain_word
from fewview_data.store.samples import Remark

IGNORE = "none"
"""As --split-file, this leaves classes and splits to the folders."""
MOST_FILES = 128
"""Only so many tables and lists are looked at, from the top folder down."""
MOST_NAMESAKES = 3
_TABLE_NAME = re.compile(r".*\.[ct]sv|(?:labels|splits?)\.txt")
_OUTCOME = re.compile(r"(?<![a-z])(?:result|pred|prediction|score|output|log|error|metric)s?(?![a-z])")
"""In the name of a file that holds what a model said of the objects."""


@dataclass(frozen=True)
class Listing:
    """The files that may name classes and splits, by family: train.txt and test.txt are one."""

    families: dict[str, list[tuple[LabelTable, str | None]]]
    given: bool = False

    @classmethod
    def find(cls, source: Source, given: str | Location | None, objects: Collection[str] = ()) -> "Listing":
        if given == IGNORE:
            return cls({})
        if given:
            files = {str(file): file.read_bytes() for file in _with_siblings(Location.of(given))}
        else:
            files = {source.describe(path): source.read(path) for path in _candidates(source, objects)}
        families = defaultdict(list)
        for name, content in files.items():
            split, family = split_in_name(posixpath.basename(name))
            is_table = name.lower().endswith(TABLE_SUFFIXES) or not split
            table = (read_label_table if is_table else read_object_list)(content, name)
            if given or "confidence" not in table.headings:  # which `fewview predict` writes
                families[family].append((table, split))
        return cls(dict(families), bool(given))

    def apply(self, places: Sequence[Place], paths: Sequence[Sequence[str]]) -> tuple[list[Place], list[str]]:
        """The places as the files list them, and what to tell the user. `paths` are each object's own."""
        if not self.families or not places:
            return list(places), []
        index = ObjectIndex([[place.name, *own] for place, own in zip(places, paths, strict=True)])
        notes: list[str] = []
        found = [
            [row for table, split in family for row in listed_rows(table, split, index, notes)]
            for family in self.families.values()
        ]
        labels = _widest([[row for row in rows if row.label] for rows in found])
        splits = _widest([[row for row in rows if row.split] for rows in found])
        if not labels and not splits:
            if self.given:
                ((table, _), *_), *_ = self.families.values()
                raise InputError(
                    notes[0] if notes else f"{table.name} lists no object, such as {places[0].name}"
                )
            return list(places), notes
        folders = [_folder_keys(own[0]) for own in paths]
        if _are_first_words(places, labels_of := _by_object(labels, folders, places)):
            notes.append(Remark(f"classes follow the folders, whose names {labels[0].table} cuts short"))
            labels, labels_of = [], {}
            if not splits:
                return list(places), notes
        listed = _relabelled(places, labels_of, _by_object(splits, folders, places))
        names = ", ".join(sorted({posixpath.basename(row.table) for row in (*labels, *splits)}))
        what = " and ".join(word for word, rows in (("classes", labels), ("splits", splits)) if rows)
        notes.append(Remark(f"{what} follow {names}; --split-file {IGNORE} leaves them to the folders"))
        if unlisted := [place.name for place in listed if not place.label]:
            notes.append(f"{len(unlisted):,} objects, such as {unlisted[0]}, get no class from {names}")
        return listed, notes


def _candidates(source: Source, objects: Collection[str]) -> list[str]:
    """A table that is named after an object, or stands in every object's folder, is about that object."""
    texts = [path for path in source.files if path.lower().endswith((*TABLE_SUFFIXES, ".txt"))]
    names = {path: posixpath.basename(path).lower() for path in texts if path not in objects}
    uses = Counter(names.values())
    stems = {posixpath.splitext(path)[0] for path in objects} if names else set()
    paths = [
        path
        for path, name in names.items()
        if (split_in_name(name)[0] or (_TABLE_NAME.fullmatch(name) and uses[name] <= MOST_NAMESAKES))
        and not (posixpath.splitext(path)[0] in stems or _OUTCOME.search(name))
    ]
    return sorted(paths, key=lambda path: path.count("/"))[:MOST_FILES]


def _with_siblings(file: Location) -> list[Location]:
    if not file.info().is_file:
        raise InputError(f"{file}: no such file")
    family = split_in_name(file.name)[1]
    return [other for other in file.parent.children() if split_in_name(other.name)[1] == family]


def _widest(families: list[list[Listed]]) -> list[Listed]:
    """A data set may also bring lists of a subset, as ModelNet40 does of ModelNet10."""
    covered = [{number for row in rows for number in row.objects} for rows in families]
    return [
        row
        for rows, own in zip(families, covered, strict=True)
        if not any(own < other for other in covered)
        for row in rows
    ]


@functools.lru_cache(maxsize=4096)
def _label_key(label: str) -> str:
    """`Chair` and `chair` are a slip of the pen, but `A` and `a` may be two letters."""
    return plain_word(class_key(label)) if len(label) > 1 else label


def _folder_keys(path: str) -> set[str]:
    return {_label_key(part) for part in path.split("/")[:-1]}


def _by_object(
    rows: list[Listed], folders: list[set[str]], places: Sequence[Place]
) -> dict[int, list[Listed]]:
    """Where class or split folders number their files alike, a row means the file in its own folder."""
    found = defaultdict(list)
    for row in rows:
        meant = {number for number in row.objects if _label_key(row.label or "") in folders[number]}
        meant = meant or row.objects
        meant = {number for number in meant if places[number].split == row.split} or meant
        for number in meant:
            found[number].append(replace(row, objects=meant))
    for number, own in found.items():
        found[number] = [row for row in own if _label_key(row.label or "") in folders[number]] or own
    return found


def _relabelled(
    places: Sequence[Place], labels: dict[int, list[Listed]], splits: dict[int, list[Listed]]
) -> list[Place]:
    names = _folder_names(places, labels)
    meant_folders = set(names.values())
    named_splits = {row.split for rows in splits.values() for row in rows}
    listed = []
    for number, place in enumerate(places):
        label, split, group = place.label, place.split, place.group
        if row := _agreed(labels.get(number, []), place, "class", lambda row: _label_key(row.label or "")):
            label = names.setdefault(_label_key(row.label or ""), row.label or "")
        elif labels and label not in meant_folders:
            label = None
        if other := _agreed(splits.get(number, []), place, "split", lambda row: row.split):
            split = other.split
        elif not split and named_splits and "train" not in named_splits:
            split = "train"
        elif not split and {"train", "test"} <= named_splits:
            label = None  # the published split leaves it out
        if (row := row or other) and len(row.objects) > 1:  # such as a model and its perturbed copy
            group = group or places[min(row.objects)].name
        listed.append(replace(place, label=label, split=split if label else None, group=group))
    return one_spelling(listed)


def _agreed(
    rows: list[Listed], place: Place, what: str, value: Callable[[Listed], str | None]
) -> Listed | None:
    for row in rows:
        if value(row) != value(rows[0]):
            raise InputError(
                f"{rows[0].table}, line {rows[0].line}, and {row.table}, line {row.line}, give {place.name} "
                f"another {what} each. Correct one, or name the right file with --split-file."
            )
    return rows[0] if rows else None


def _are_first_words(places: Sequence[Place], labels: dict[int, list[Listed]]) -> bool:
    """Whether a table only repeats the class folders, with the longer names cut off.

    The tables that come with copies of ModelNet do, which would make every `flower_pot` a `flower`.
    """
    pairs = {(row.label, places[number].label or "") for number, rows in labels.items() for row in rows}
    whole = sum(label == folder for label, folder in pairs)
    return len(pairs) < 2 * whole < 2 * len(pairs) and all(label == f.partition("_")[0] for label, f in pairs)


def _folder_names(places: Sequence[Place], labels: dict[int, list[Listed]]) -> dict[str, str]:
    """The class folders that a table means: by another spelling, or by a number for each."""
    classes = {_label_key(label): label for label in classes_of(places)}
    pairs = {(_label_key(rows[0].label or ""), places[number].label) for number, rows in labels.items()}
    keys, folders = {key for key, _ in pairs}, {folder for _, folder in pairs}
    one_each = (
        len(keys) == len(folders) == len(pairs) > 1
        and None not in folders
        and bool(folders - SPLIT_FOLDERS.keys())
    )
    if one_each and all(key.isdigit() and len(key) < 5 for key in keys) and keys.isdisjoint(classes):
        return {key: folder for key, folder in pairs if folder}
    return {key: classes[key] for key in keys if key in classes}
