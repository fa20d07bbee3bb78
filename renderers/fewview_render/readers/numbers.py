"""Lines of numbers in a text file, parsed in one compiled pass."""

import re

import numpy as np
from numba import njit

from fewview_base.errors import InputError

_POWERS = 10.0 ** np.arange(309)
_SPACE, _NEWLINE, _RETURN, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b" \n\r#+-.09e"
_TAB = 9


def read_rows(content: bytes, start: int, most: int, lenient: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` rows from byte `start` on, less blank lines and # comments.

    Returns `values` and `bounds`: row i is `values[bounds[i]:bounds[i + 1]]`.
    A word that is no number is an error or, if `lenient`, NaN.
    """
    # Both arrays are sized by the file, and the system backs only the part that is written.
    room = (len(content) - start) // 2 + 1
    values, bounds = np.empty(room), np.zeros(min(most, room) + 1, np.int64)
    rows, fault = _scan(np.frombuffer(content + b"\n", np.uint8), start, values, bounds, lenient)
    if fault >= 0:
        line = max(content.count(b"\n", 0, fault), content.count(b"\r", 0, fault)) + 1
        word = re.split(rb"[ \t\r\n]", content[fault : fault + 20])[0].decode(errors="replace")
        raise InputError(f"line {line}: {word!r} is not a finite number")
    return values[: bounds[rows]], bounds[: rows + 1]


@njit(cache=True)
def _scan(
    text: np.ndarray, start: int, values: np.ndarray, bounds: np.ndarray, lenient: bool
) -> tuple[int, int]:
    """Returns the number of rows, and where the first bad word starts or -1. `text` ends in a newline."""
    one = np.uint64(1)  # an unsigned index spares numba's test for negative ones
    at, count, rows = np.uint64(start), 0, 0
    while at < len(text) and rows < len(bounds) - 1:
        byte = text[at]
        if byte in (_SPACE, _TAB):
            at += one
        elif byte in (_NEWLINE, _RETURN):
            at += one
            if count > bounds[rows]:
                rows += 1
                bounds[rows] = count
        elif byte == _HASH:
            while text[at] != _NEWLINE and text[at] != _RETURN:
                at += one
        else:
            word, mantissa, digits, exponent, fraction = np.int64(at), 0, 0, 0, 0
            if byte in (_MINUS, _PLUS):
                at += one
            while True:
                if _ZERO <= text[at] <= _NINE:
                    digits += 1
                    exponent -= fraction
                    if mantissa < 10**17:
                        mantissa = mantissa * 10 + (int(text[at]) - _ZERO)
                    else:
                        exponent += 1
                elif text[at] == _POINT and not fraction:
                    fraction = 1
                else:
                    break
                at += one
            if digits and text[at] | 32 == _E:
                at += one
                sign, power, digits = -1 if text[at] == _MINUS else 1, 0, 0
                if text[at] == _MINUS or text[at] == _PLUS:
                    at += one
                while _ZERO <= text[at] <= _NINE:
                    power, digits = min(power * 10 + (int(text[at]) - _ZERO), 9999), digits + 1
                    at += one
                exponent += sign * power
            if not digits or exponent > 200 or text[at] not in (_SPACE, _NEWLINE, _RETURN, _TAB, _HASH):
                if not lenient:
                    return rows, int(word)
                while text[at] not in (_SPACE, _NEWLINE, _RETURN, _TAB):
                    at += one
                values[count] = np.nan
                count += 1
                continue
            value = mantissa / _POWERS[min(-exponent, 308)] if exponent < 0 else mantissa * _POWERS[exponent]
            values[count] = -value if byte == _MINUS else value
            count += 1
    return rows, -1
