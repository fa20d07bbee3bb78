"""The elements of a PLY file as arrays, whether it is text or binary."""

import re
from dataclasses import dataclass, field

import numpy as np
from numba import njit

from fewview_base.errors import InputError
from fewview_render.geometry import check_count
from fewview_render.readers.numbers import read_rows

_TYPES = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"float": "f4", "double": "f8", "float16": "f2", "float32": "f4", "float64": "f8"},
    **{f"{sign}int{8 * size}": f"{sign or 'i'}{size}" for sign in ("", "u") for size in (1, 2, 4, 8)},
}
_ORDERS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}


@dataclass
class Element:
    """Properties go by their names in lower case, without underscores."""

    count: int
    types: dict[str, np.dtype] = field(default_factory=dict)
    length_types: dict[str, np.dtype] = field(default_factory=dict)
    """For the properties that are lists."""
    values: dict[str, np.ndarray] = field(default_factory=dict)
    """A value per row or, for a list, those of all rows end to end."""
    lengths: dict[str, np.ndarray] = field(default_factory=dict)


def read_elements(content: bytes) -> tuple[dict[str, Element], list[str]]:
    """The elements by name, and the header's comments."""
    end = re.search(rb"[\r\n][ \t]*end_header[ \t]*(\r?\n|\r|\Z)", content[: 1 << 20])
    if not end or content[:3].lower() != b"ply":
        raise InputError("truncated, or not a PLY file: its header has no end")
    order, elements, comments = _parse_header(content[: end.start()].decode(errors="replace"))
    if order:
        body = np.frombuffer(content, np.uint8, offset=end.end())
    else:  # text is read as a binary file of doubles
        body = read_rows(content, end.end(), len(content), lenient=True)[0].view(np.uint8)
    at = 0
    for name, element in elements.items():
        if element.count and element.types:
            at = _read_element(body, at, element, order, name)
    if not order and at < len(body):
        raise InputError("it holds more numbers than its header describes")
    return elements, comments


def _parse_header(header: str) -> tuple[str, dict[str, Element], list[str]]:
    order, elements, comments = None, dict[str, Element](), []
    for line in header.splitlines()[1:]:
        try:
            match line.lower().split():
                case ["format", name, _]:
                    order = _ORDERS[name]
                case ["element", name, count] if count.isdigit() and name not in elements:
                    check_count(int(count), "elements in the header")
                    element = elements[name] = Element(int(count))
                case ["property", *types, name] if elements:
                    name = name.replace("_", "")
                    name += "'" * len(element.types) * (name in element.types)  # a repeat still takes room
                    element.types[name] = np.dtype(_TYPES[types[-1]])
                    if types[0] == "list":
                        element.length_types[name] = np.dtype(_TYPES[types[1]])
                case ["comment", *_]:
                    comments.append(line.strip()[7:].strip())
                case ["format" | "element" | "property", *_]:
                    raise KeyError
        except (KeyError, IndexError):
            raise InputError(f"not a line of a PLY header: {line!r:.80}") from None
    if order is None:
        raise InputError("its header names no format")
    return order, elements, comments


def _read_element(body: np.ndarray, at: int, element: Element, order: str, name: str) -> int:
    """Fills in its values, and returns where it ends."""

    def stored(dtype: np.dtype) -> np.dtype:
        return np.dtype(order + dtype.char if order else "f8")

    def gather(dtype: np.dtype, places: np.ndarray) -> np.ndarray:
        room = max(len(body) - stored(dtype).itemsize + 1, 0)
        return np.ndarray(room, stored(dtype), body.data, strides=1)[places].astype(dtype if order else "f8")

    sizes = np.array([stored(dtype).itemsize for dtype in element.types.values()])
    lists = element.length_types
    length_sizes = np.array([stored(lists[key]).itemsize if key in lists else 0 for key in element.types])
    truncated = InputError(
        f"truncated or damaged: the header promises {element.count:,} rows of {name!r:.40}"
    )
    if at + element.count * int(np.where(length_sizes, length_sizes, sizes).sum()) > len(body):
        raise truncated
    if not lists:
        row = np.dtype([(key, stored(dtype)) for key, dtype in element.types.items()])
        rows = np.frombuffer(body, row, element.count, at)
        # Text is rounded as its header says, so that it gives the same mesh as a binary file.
        element.values = {
            k: rows[k].astype(t) if t.kind == "f" else rows[k] for k, t in element.types.items()
        }
        return at + rows.nbytes
    places = np.empty((len(sizes), element.count), np.int64)
    doubles = np.empty(0) if order else body.view(np.float64)
    if (at := _walk(body.copy(), doubles, at, sizes, length_sizes, order == ">", places)) < 0:
        raise truncated
    for (key, dtype), place, size, skip in zip(
        element.types.items(), places, sizes, length_sizes, strict=True
    ):
        if key in lists:
            lengths = element.lengths[key] = gather(lists[key], place).astype(np.int64)
            if lengths.min() < 0:
                raise truncated
            firsts = place + skip - (np.cumsum(lengths) - lengths) * size
            place = firsts.repeat(lengths) + np.arange(lengths.sum()) * size
        element.values[key] = gather(dtype, place)
    return at


@njit(cache=True)
def _walk(
    body: np.ndarray,
    doubles: np.ndarray,
    at: int,
    sizes: np.ndarray,
    length_sizes: np.ndarray,
    big_endian: bool,
    places: np.ndarray,
) -> int:
    """Fills `places` [properties, rows] with where each value or list starts. Returns the end, or -1."""
    for row in range(places.shape[1]):
        for column in range(len(sizes)):
            places[column, row], width, length = at, length_sizes[column], 1.0
            if at + width > len(body):
                return -1
            if width and len(doubles):
                length = doubles[at // 8]
            elif width:
                length = 0.0
                for byte in range(width):
                    length = 256 * length + body[at + (byte if big_endian else width - 1 - byte)]
            if not 0 <= length <= len(body) or length != int(length):
                return -1
            at += width + int(length) * sizes[column]
    return at if at <= len(body) else -1
