"""Reading `people.csv` and `boxes.csv`, also as a spreadsheet saves them."""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fewview_base.errors import InputError

MAX_BYTES = 256 << 20
TITLE_LINES = 20
WHOLE = re.compile(r"(\d{1,15})([.,]00?)?")  # not 1.000, which may be a thousand
NUMBER = re.compile(r"[-+]?(\d{1,15}\.?\d*|\.\d+)(e(-\d{1,3}|\+?0*\d))?", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    """One row of a table, which knows where it stands when a value is wrong."""

    place: str
    cells: dict[str, str]
    decimal_comma: bool

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def text(self, column: str) -> str:
        if not self.cells[column]:
            raise self.error(f"{column} is empty")
        return self.cells[column]

    def name(self, column: str) -> str:
        """A spreadsheet may write person 7 as 7.0 in one table and not in the other."""
        found = WHOLE.fullmatch(self.text(column))
        return found[1] if found else self.text(column)

    def whole(self, column: str) -> int:
        if not (found := WHOLE.fullmatch(self.text(column))):
            raise self.error(f"{column} is {self.cells[column][:40]!r}; write a whole number in plain digits")
        return int(found[1])

    def number(self, column: str) -> float:
        text = self.text(column).replace("−", "-")
        if self.decimal_comma:
            text = text.replace(",", ".")
        if not NUMBER.fullmatch(text):
            raise self.error(f"{column} is {self.cells[column][:40]!r}; write a plain number such as -1.25")
        return float(text)


def read_table(content: bytes, name: str, columns: tuple[str, ...]) -> Iterator[Line]:
    """The rows under the header that holds `columns`, in any order and case. Other columns are ignored."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB")
    text = content.decode("utf-8-sig", errors="replace")
    try:
        for separator in ",;\t|":
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
            for row in itertools.islice(rows, TITLE_LINES):
                header = [cell.strip().lower() for cell in row]
                if all(header.count(column) == 1 for column in columns):
                    for cells in rows:
                        place = f"{name}, line {rows.line_num}"
                        yield from _line(cells, header, place, decimal_comma=separator != ",")
                    return
    except csv.Error as error:
        raise InputError(f"{name}: not a CSV file: {error}") from None
    raise InputError(f"{name}: no header that names each of {', '.join(columns)} once; save it as UTF-8 CSV")


def _line(row: list[str], header: list[str], place: str, decimal_comma: bool) -> Iterator[Line]:
    cells = [cell.strip() for cell in row]
    if any(cells[len(header) :]):
        raise InputError(f"{place}: more values than the header has columns; are there decimal commas?")
    if any(cells):
        yield Line(place, dict(itertools.zip_longest(header, cells, fillvalue="")), decimal_comma)
