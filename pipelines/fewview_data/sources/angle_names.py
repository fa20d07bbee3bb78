"""Image names that end in a view's angles, such as `cup_0001_r_030`, `obj1__5` or `cup_az-22.5_el30`."""

import re
from collections.abc import Collection
from dataclasses import dataclass

USUAL_VIEWS = 24
"""Objects seldom have more views than this, and footage seldom has fewer frames."""
_WORD = "azimuth|azim|azi|az|elevation|elev|el|yaw|pitch|theta|phi|rotation|rot|angle|deg|view|[raev]"
_DEGREES = r"-?\d{1,3}(?:\.\d{1,6})?"
_UNIT = r"(?:_?deg|°)?"
_ANGLE = re.compile(rf"_+(?:({_WORD})[_=]?)?({_DEGREES}){_UNIT}", re.IGNORECASE)
_WORDED = rf"_(?:{_WORD})[_=]?{_DEGREES}{_UNIT}"
# A name that starts with an angle has no object in it.
_NAME = re.compile(
    rf"(?!(?:{_WORD})[_=]?{_DEGREES}{_UNIT}(?:_|$))(.+?)((?:{_WORDED}){{1,3}}|(?:{_WORDED})?__?{_DEGREES}{_UNIT})",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class AngleName:
    object: str
    angles: tuple[float, ...]
    camera: str


def parse_angle_name(stem: str) -> AngleName | None:
    if not (match := _NAME.fullmatch(stem)):
        return None
    parts = [(word.lower(), float(number) + 0) for word, number in _ANGLE.findall(match[2])]
    words = [f"{word if len(parts) > 1 else 'v'}{_padded(angle)}" for word, angle in parts]
    return AngleName(match[1], tuple(angle for _, angle in parts), "_".join(words))


def are_degrees(views: Collection[tuple[float, ...]]) -> bool:
    """Views that are counted follow each other, but for a few that are missing."""
    if any(len(view) > 1 or view[0] < 0 or view[0] % 1 for view in views):
        return True
    last = max((view[0] for view in views), default=0)
    return last > USUAL_VIEWS and 2 * len(views) <= last + 1


def _padded(angle: float) -> str:
    whole, point, fraction = f"{abs(angle):g}".partition(".")
    return f"{'-' * (angle < 0)}{whole:0>3}{point}{fraction}"
