"""The statements of an OBJ file. All lines of one keyword are parsed together, with no loop over them."""

import re
from collections.abc import Iterator

import numpy as np

from fewview_base.errors import InputError
from fewview_render.readers.mtl import joined_lines, split_statement
from fewview_render.readers.numbers import read_rows

_SPACE, _NEWLINE, _SLASH = b" \n/"


class ObjText:
    """Lines are numbered from 0."""

    def __init__(self, content: bytes) -> None:
        if b"\0" in content[:100]:
            raise InputError("not an OBJ file: it is not text")
        content = content.replace(b"\r\n", b"\n").translate(bytes.maketrans(b"\r\t", b"\n "))
        content = re.sub(rb"\n ++", b"\n", content.lstrip(b" "))
        # `fo` is the older name of `f`.
        self.content = joined_lines(content).replace(b"\nfo ", b"\nf ") + b"\n"
        self._bytes = np.frombuffer(self.content + b"\n\n", np.uint8)
        self._ends = np.flatnonzero(self._bytes[:-2] == _NEWLINE)
        self._starts = np.concatenate([[0], self._ends[:-1] + 1])
        self._heads = [self._bytes[self._starts + at] for at in range(3)]

    def lines(self, head: str) -> np.ndarray:
        """The lines that start with these characters, three at most."""
        matches = [found == wanted for found, wanted in zip(self._heads, head.encode(), strict=False)]
        return np.flatnonzero(np.logical_and.reduce(matches))

    def statements(self, keyword: str) -> Iterator[tuple[int, str]]:
        """The line, and the text after the keyword, of a statement that is rare."""
        for line in self.lines(keyword[:3]):
            found, rest = split_statement(self.content[self._starts[line] : self._ends[line]])
            if found == keyword.lower():
                yield line, rest

    def table(self, keyword: str, least: int, width: int) -> np.ndarray:
        """The first `width` numbers of each such line, with NaN for those that it lacks."""
        lines = self.lines(f"{keyword} ")
        # Exporters write NaN for a normal or a texture coordinate that they could not work out.
        values, bounds = read_rows(self._arguments(keyword, lines), 0, len(lines), lenient=keyword != "v")
        counts = np.diff(bounds)
        if len(counts) < len(lines) or (counts < least).any():
            raise InputError(f"a line that starts with {keyword!r} has fewer than {least} numbers")
        columns = np.arange(width)
        return np.where(
            columns < counts[:, None], values.take(bounds[:-1, None] + columns, mode="clip"), np.nan
        )

    def corners(self, keyword: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of each corner `v/vt/vn` of such lines: its line, and v and vt as they are written, or 0."""
        lines = self.lines(f"{keyword} ")
        if not len(lines):
            return lines, lines, lines
        text = re.sub(rb"#.*", b"", self._arguments(keyword, lines)).replace(b"//", b"/0/")
        values, _ = read_rows(text.replace(b"/", b" "), 0, len(lines))
        if (values != np.rint(values)).any() or np.abs(values).max(initial=0) > 1e15:
            raise InputError(f"a line that starts with {keyword!r} has a number that is no index")
        signs = np.frombuffer(text, np.uint8)
        is_gap = (signs == _SPACE) | (signs == _NEWLINE) | (signs == _SLASH)
        before = np.flatnonzero(is_gap[:-1] & ~is_gap[1:])  # the byte before each number
        follows_slash = np.append(signs[before] == _SLASH, False)
        first = np.flatnonzero(~follows_slash[:-1])
        indices = np.append(values, 0).astype(np.int64)
        line = np.searchsorted(np.flatnonzero(signs == _NEWLINE), before[first])
        return line, indices[first], indices[first + 1] * follows_slash[first + 1]

    def _arguments(self, keyword: str, lines: np.ndarray) -> bytes:
        """The file with all other lines emptied and the keyword blanked, so that line numbers stay."""
        if not len(lines):
            return b""
        chosen = np.zeros(len(self._starts), bool)
        chosen[lines] = True
        kept = chosen.repeat(self._ends - self._starts + 1)
        kept[self._ends] = True
        for at in range(len(keyword)):
            kept[self._starts[lines] + at] = False
        return self._bytes[:-2][kept].tobytes()
