"""Reading the files that name classes and splits: tables, lists of objects, and lists of classes."""

import csv
import io
import itertools
import json
import re
from dataclasses import dataclass

from fewview_base.errors import InputError
from fewview_data.files.names import SPLIT_FOLDERS
from fewview_data.files.source import composed

TABLE_SUFFIXES = (".csv", ".tsv")
TITLE_LINES = 20
# Headings are compared without letter case and signs. Of two that a table has, the earlier one wins.
OBJECT_HEADINGS = (
    *("objectpath", "filepath", "path", "filename", "file", "fullid", "modelid", "objectid", "model"),
    *("objectname", "modelname", "object", "mesh", "image", "sample", "name", "id"),
)
CLASS_HEADINGS = (
    *("classname", "labelname", "categoryname", "class", "label", "category", "synsetid", "synset"),
    *("classid", "labelid", "categoryid", "classlabel", "classes", "labels", "target"),
)
SPLIT_HEADINGS = ("split", "subset", "partition", "set", "splitname", "phase")
FLAG_HEADINGS = {"istest": ("train", "test"), "istrain": ("test", "train"), "istraining": ("test", "train")}
"""Columns of 0 and 1, or of false and true, with the split that each of the two stands for."""
SPLIT_CELLS = SPLIT_FOLDERS | {"trainval": "train", "dev": "validation"}
_SPLIT_WORD = re.compile(r"trainval|train(?:ing)?|(?<!la)test(?:ing)?|(?<![a-z])val(?:id|idation)?(?![a-z])")
_NAMES_HEADING = re.compile(
    r"^(?:(?:class|label|category|shape|name|id|index)[\W_]*)+$|(?:classes|names|labels|categories)\b|:$",
    re.I,
)
_NUMBERED_NAME = re.compile(r"(\d+)[\s,;:]+(\D.*)|(.*?\D)[,;:\t]\s*(\d+)")


@dataclass(frozen=True)
class LabelTable:
    name: str
    headings: list[str]
    """Empty where the table has no heading that is known."""
    rows: list[tuple[int, list[str]]]
    """The number of each row's line, and at least a cell for each column."""

    def column(self, known: tuple[str, ...]) -> int | None:
        heading = next((heading for heading in known if heading in self.headings), None)
        if heading and self.headings.count(heading) > 1:
            raise InputError(f"{self.name}: two of its columns are called {heading}")
        return self.headings.index(heading) if heading else None


def decoded(content: bytes) -> str:
    """Windows saves text in UTF-16 too, which the JSON module can tell from UTF-8."""
    return composed(content.decode(json.detect_encoding(content), errors="replace"))


def split_in_name(name: str) -> tuple[str | None, str]:
    """The split that a file's name says, and the name with * for that word, which its siblings share."""
    splits = {SPLIT_CELLS[word] for word in _SPLIT_WORD.findall(name.lower())}
    return splits.pop() if len(splits) == 1 else None, _SPLIT_WORD.sub("*", name.lower())


def read_label_table(content: bytes, name: str) -> LabelTable:
    """A title may stand above the heading, and any usual sign may separate the cells."""
    text = decoded(content)

    def rows(separator: str, most: int | None = None) -> list[tuple[int, list[str]]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        cells = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        return list(itertools.islice(((line, row) for line, row in cells if any(row)), most))

    try:
        parted = {sign: sum(len(row) > 1 for _, row in rows(sign, 2 * TITLE_LINES)) for sign in ",;\t|"}
        found = rows(max(parted, key=parted.__getitem__) if any(parted.values()) else " ")
    except csv.Error as error:
        raise InputError(f"{name}: not a CSV file: {error}") from None
    width = max((len(row) for _, row in found), default=0)
    for start, (_, row) in enumerate(found[:TITLE_LINES]):
        headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in row]
        known = set(headings) & {*OBJECT_HEADINGS, *CLASS_HEADINGS, *SPLIT_HEADINGS}
        if known and (width == 1 or sum(map(bool, row)) > 1):
            return LabelTable(name, headings, _even(found[start + 1 :], len(headings)))
    return LabelTable(name, [], _even(found, width))


def read_object_list(content: bytes, name: str) -> LabelTable:
    """An object a line, perhaps followed by its class, as in `0001.off 8` or `0001.off chair`."""
    lines = [(number, line.strip(' \t",;')) for number, line in enumerate(decoded(content).splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line and not line.startswith("#")]
    labelled = [
        re.fullmatch(r'(.+?)[\s,;"]+(\d+)', line) or re.fullmatch(r'(.+\.[a-z]\w\w)[\s,;"]+([^./]+)', line)
        for _, line in lines
    ]
    if all(labelled[1:]) and any(labelled):
        rows = [(n, [*match.groups()]) for (n, _), match in zip(lines, labelled, strict=True) if match]
        if len({row[0] for _, row in rows}) == len(rows):  # unlike `chair 1` and `chair 2`
            return LabelTable(name, ["name", "label"], rows)
    return LabelTable(name, ["name"], [(number, [line]) for number, line in lines])


def read_class_names(content: bytes, name: str) -> dict[int, str]:
    """By label. A name a line counts from 0, unless the lines give their numbers."""
    lines = [line.strip(" \t,;") for line in decoded(content).replace('"', "").splitlines()]
    lines = [line for line in lines if line and not line.startswith("#")]
    if lines and _NAMES_HEADING.search(lines[0]):
        del lines[0]
    # ShapeNet's lists follow each name with its synset.
    lines = [re.sub(r"\s+0\d{7}$", "", line) for line in lines]
    numbered = [match for line in lines if (match := _NUMBERED_NAME.fullmatch(line))]
    names = dict(enumerate(lines))
    if len(numbered) == len(lines):
        names = {int(match[1] or match[4]): (match[2] or match[3]).strip() for match in numbered}
    if any("\ufffd" in label for label in names.values()):
        raise InputError(f"{name}: its letters cannot be read; save it as UTF-8")
    if not names or len(set(names.values())) < len(lines):
        raise InputError(f"{name}: expected a class on each line, and none twice")
    return dict(sorted(names.items()))


def _even(rows: list[tuple[int, list[str]]], width: int) -> list[tuple[int, list[str]]]:
    """A row with too many cells keeps them, so that it is refused only if it names an object."""
    return [(line, row + [""] * (width - len(row))) for line, row in rows]
