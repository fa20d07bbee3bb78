"""Point clouds as text, a row per point, from scanners, spreadsheets and data frames."""

import itertools
import re

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import MAX_ELEMENTS, PointCloud, to_colours, without_overshoot
from fewview_render.readers.columns import COLOUR_NAMES, NORMAL_NAMES, POSITION_NAMES, cloud_from_table, named
from fewview_render.readers.numbers import read_rows

_NUMBER = re.compile(rb"[-+.]*+\d[-+.\deE]*+|[-+]?nan", re.IGNORECASE)
_WORD = re.compile(rb"[^\s,;]+")
# These start no comment: a spreadsheet's #DIV/0!, #N/A and ####, and the 1.#QNAN of Windows.
_ERROR_SIGN = re.compile(rb"#(?:(?=[A-Z/0_\x80-\xff]+[!?]|N/[AD]\b|NV\b|##+[,;\t])|(?<=\d\.#))")
_INDEXED = re.compile(rb"(?:id|idx|index|no|nr|point(?:[ _]?id)?|unnamed: 0)?[,;\t]", re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]+")


def read_text_cloud(content: bytes) -> PointCloud:
    content = content.replace(b'"', b"")
    try:
        return _read_points(content)
    except InputError:
        # Runs of separators mostly just align the columns, so empty cells are the second reading.
        if (filled := _with_empty_cells_filled(content)) == content:
            raise
    return _read_points(filled)


def _with_empty_cells_filled(content: bytes) -> bytes:
    """A data frame leaves a missing value empty, which does no harm in a named column that is not drawn."""
    heading = _first_point(_ERROR_SIGN.sub(b"?", content))[2]
    separator = next((sign for sign in (b";", b"\t", b",") if sign in heading), None)
    if not separator or heading.startswith(b"#") or not _names_the_axes(heading):
        return content

    def fill(line: re.Match[bytes]) -> bytes:
        cells = line[0].split(separator)
        return separator.join(cell or b"empty" for cell in cells) if any(cells) else line[0]

    return _LINE.sub(fill, content)


def _read_points(content: bytes) -> PointCloud:
    marked = _ERROR_SIGN.sub(b"?", content)
    start, line, heading = _first_point(marked)
    # Where something else separates the numbers, a comma can only be the decimal mark.
    comma = b"." if re.search(rb"\d[ \t;]+[-+.\d]", line) else b" "
    plain = marked.translate(bytes.maketrans(b",;", comma + b" "))
    values, bounds = read_rows(plain, start, MAX_ELEMENTS + 1, lenient=True)
    widths = np.diff(bounds)

    def require(good: np.ndarray, columns: np.ndarray | list[int]) -> None:
        for row, at in np.argwhere(~good)[:1]:
            raise InputError(_not_a_number(content, plain, start, row, columns[at]))

    for row in np.flatnonzero(widths != widths[0])[:1]:
        require(np.isfinite(values[None, : widths[0]]), np.arange(widths[0]))
        raise InputError(f"point {row} has {widths[row]} numbers, but the first has {widths[0]}")
    table = values.reshape(len(widths), -1)
    if names := _column_names(heading, line, table):
        if {"rgb", "rgba", "color", "colour"} & set(names):
            raise InputError("its colours are packed into one column; give them as three, named r, g and b")
        place = {name: column for column, name in reversed(list(enumerate(names)))}
        position, colour, normal = (
            named(place, spellings) for spellings in (POSITION_NAMES, COLOUR_NAMES, NORMAL_NAMES)
        )
        require(np.isfinite(table[:, position + colour]), position + colour)
        return PointCloud(
            table[:, position],
            to_colours(without_overshoot(table[:, colour])) if colour else None,
            table[:, normal] if normal else None,
        )
    require(np.isfinite(table), np.arange(table.shape[1]))
    if line.strip() == ",".join(map(str, range(table.shape[1]))).encode() and (table % 1).any():
        table = table[1:]  # the heading that pandas writes for columns without names
    return cloud_from_table(table[:, 1:] if _has_index(heading, table) else table)


def _first_point(content: bytes) -> tuple[int, bytes, bytes]:
    """The place and text of the first point's line, and the heading above it or b"".

    A title, a count or comments may stand above it too.
    """
    heading, doubtful = b"", None
    for match in _LINE.finditer(content, 0, 1 << 16):
        line = match[0].partition(b"#")[0]
        words = _WORD.findall(line)
        numbers = sum(1 for word in words if _NUMBER.fullmatch(word))
        if _is_numbered_heading(line) or _names_the_axes(match[0]):
            heading, doubtful = match[0], None
        elif words and not numbers and not heading and _INDEXED.match(line):
            heading = line
        elif numbers == len(words) >= 2:
            return doubtful or (match.start(), line, heading)
        elif numbers >= 2 or _is_all_errors(match[0]):
            doubtful = doubtful or (match.start(), line, heading)
    if not doubtful:
        raise InputError("no line of the form 'x y z'")
    return doubtful


def _is_all_errors(line: bytes) -> bool:
    words = _WORD.findall(line)[:3]
    return len(words) == 3 and b"?" in words[0] and all(re.search(b"[?#]", word) for word in words)


def _is_numbered_heading(line: bytes) -> bool:
    """pandas calls its columns 0, 1, 2 and so on, after an empty name for the index."""
    words = _WORD.findall(line)
    return line[:1] in b",;\t" and len(words) >= 3 and words == [b"%d" % n for n in range(len(words))]


def _names(heading: bytes) -> list[str]:
    """Without a lead such as `Columns:`, units, signs and letter case, so that `//X (m)` is `x`."""
    text = re.sub(r"^\W*\w+: |\([^()]*\)|\[[^\[\]]*\]", "", heading.decode("latin-1").lower())
    cells = re.split("[,;\t]", text) if re.search("[,;\t]", text) else text.split()
    return [name for cell in cells if (name := re.sub("[^a-z0-9]", "", cell))]


def _names_the_axes(heading: bytes) -> bool:
    return bool(named(dict.fromkeys(_names(heading), 0), POSITION_NAMES))


def _column_names(heading: bytes, first_line: bytes, table: np.ndarray) -> list[str]:
    """A name for each column, or none if the heading is only a remark."""
    names, width = _names(heading), table.shape[1]
    if not _names_the_axes(heading):
        return []
    # pandas and R give their row numbers no name.
    lacks_a_name = heading[:1] in b",;\t" and first_line[:1] not in b",;\t "
    if lacks_a_name or (len(names) == width - 1 and (heading[:1] == b"\t" or _counts_up(table[:, 0]))):
        names = ["index", *names]
    if len(names) == width:
        return names
    is_remark = heading.startswith(b"#") and "x y z" in " ".join(names)
    if is_remark or names[:3] == ["x", "y", "z"]:
        return []
    raise InputError(f"its heading names {len(names)} columns, but its points have {width}")


def _has_index(heading: bytes, table: np.ndarray) -> bool:
    """Whether the first column only numbers the rows, where no heading names the axes."""
    headed = bool(_INDEXED.match(heading)) and len(re.split(rb"[,;\t]", heading)) == table.shape[1]
    return table.shape[1] > 3 and (headed or (len(table) >= 10 and _counts_up(table[:, 0])))


def _counts_up(column: np.ndarray) -> bool:
    return column[0] in (0, 1) and bool((np.diff(column) == 1).all())


def _not_a_number(content: bytes, plain: bytes, start: int, row: int, column: int) -> str:
    """`plain` is `content` with some signs replaced, so a word has the same place in both."""
    lines = (line for line in _LINE.finditer(plain, start) if line[0].partition(b"#")[0].strip(b" \t"))
    line = next(itertools.islice(lines, row, None))
    word = list(re.compile(rb"[^ \t]+").finditer(plain, *line.span()))[column]
    number = max(content.count(b"\n", 0, word.start()), content.count(b"\r", 0, word.start())) + 1
    text = content[word.start() : word.end()][:20].decode(errors="replace")
    return f"line {number}: {text!r} is not a finite number"
