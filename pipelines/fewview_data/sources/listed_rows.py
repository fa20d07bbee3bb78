"""What each row of a table says of the objects that it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fewview_base.errors import InputError
from fewview_data.sources.label_files import (
    CLASS_HEADINGS,
    FLAG_HEADINGS,
    OBJECT_HEADINGS,
    SPLIT_CELLS,
    SPLIT_HEADINGS,
    LabelTable,
)
from fewview_data.sources.object_index import ObjectIndex

_FLAGS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}
_NO_VALUE = re.compile(r"|n/?a|nan|null|none|-|#[A-Z/0]+[!?]?", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    table: str
    line: int
    objects: set[int]
    label: str | None
    split: str | None


def listed_rows(
    table: LabelTable, named_split: str | None, index: ObjectIndex, notes: list[str]
) -> list[Listed]:
    """`named_split` is what the file's name says. Why a table is of no use is added to `notes`."""
    label_at, split_at = table.column(CLASS_HEADINGS), _split_column(table)
    name_at = _object_column(table, index, {label_at, split_at})
    if name_at is None:
        if label_at is not None or split_at is not None:
            notes.append(f"{table.name} is not used, since none of its columns names the objects")
        return []
    rows = [(line, row, objects) for line, row in table.rows if (objects := index.find(row[name_at]))]
    cells = [row for _, row, _ in rows]
    others = [at for at in range(len(cells[0])) if at not in (name_at, label_at, split_at)]
    others = [at for at in others if any(row[at] for row in cells if at < len(row))]
    if split_at is None and len(worded := [at for at in others if _holds_splits(cells, at)]) == 1:
        others.remove(split_at := worded[0])
    if not table.headings and rows[0][0] == table.rows[0][0] and len(others) == 1:
        label_at = others[0] if _holds_classes(cells, others[0]) else None
    if label_at is None and others and (split_at is None or not table.headings) and not named_split:
        notes.append(f"{table.name} names objects, but gives no class: it has no column `class` or `label`")

    listed = []
    for line, row, objects in rows:
        if table.headings and any(row[len(table.headings) :]):
            raise InputError(f"{table.name}, line {line}: more values than the heading has columns")
        label = None if label_at is None else _label(row[label_at], table, line, label_at)
        split = (
            named_split if split_at is None else _split(row[split_at], table, line, split_at) or named_split
        )
        listed.append(Listed(table.name, line, objects, label, split))
    if label_at is not None and not any(row.label for row in listed):
        notes.append(f"{table.name} names objects, but gives no class: that column is empty")
    return listed


def _split_column(table: LabelTable) -> int | None:
    """A column such as `set` or `phase` may well be about something else."""
    at = table.column((*SPLIT_HEADINGS, *FLAG_HEADINGS))
    if at is None or table.headings[at] in ("split", *FLAG_HEADINGS):
        return at
    return at if any(row[at].lower() in SPLIT_CELLS for _, row in table.rows) else None


def _object_column(table: LabelTable, index: ObjectIndex, taken: set[int | None]) -> int | None:
    """The one that names the most objects. Row numbers may happen to, so known headings go first."""
    width = min((len(row) for _, row in table.rows), default=0)
    known = [table.headings.index(heading) for heading in OBJECT_HEADINGS if heading in table.headings]
    named = [at for at in range(width) if table.headings[at : at + 1] != [""]]
    for columns in (known, named):
        counts = {
            at: len(set().union(*(index.find(cell) for cell in {row[at] for _, row in table.rows})))
            for at in columns
            if at not in taken and at < width
        }
        if any(counts.values()):
            return max(counts, key=counts.__getitem__)
    return None


def _holds_splits(rows: Sequence[list[str]], column: int) -> bool:
    return all(row[column].lower() in SPLIT_CELLS for row in rows if column < len(row) and row[column])


def _holds_classes(rows: Sequence[list[str]], column: int) -> bool:
    """Words do, and so do whole numbers that repeat. Other numbers are measurements."""
    values = [row[column] for row in rows if row[column]]
    if all(value.isdecimal() for value in values):
        return len(set(values)) < len(values)
    return not any(re.fullmatch(r"[-+\d.,eE]*\d", value) for value in values)


def _label(cell: str, table: LabelTable, line: int, column: int) -> str | None:
    if "\ufffd" in cell:
        raise InputError(f"{table.name}, line {line}: its letters cannot be read; save it as UTF-8")
    if _NO_VALUE.fullmatch(cell) and cell.lower() != "none":
        return None
    if not (whole := re.fullmatch(r"(\d+)(?:\.0+)?", cell)):
        return " ".join(cell.split())
    # A spreadsheet drops the zero that a synset begins with.
    is_synset = table.headings and table.headings[column].startswith("synset") and len(whole[1]) == 7
    return whole[1].zfill(8) if is_synset else whole[1]


def _split(cell: str, table: LabelTable, line: int, column: int) -> str | None:
    if table.headings and (splits := FLAG_HEADINGS.get(table.headings[column])) and cell.lower() in _FLAGS:
        return splits[_FLAGS[cell.lower()]]
    if cell.lower() not in SPLIT_CELLS and not _NO_VALUE.fullmatch(cell):
        raise InputError(f"{table.name}, line {line}: the split is {cell[:40]!r}; write train, val or test")
    return SPLIT_CELLS.get(cell.lower())
