"""Image names that end in a view's angles, such as `cup_0001_r_030`, `obj1__5` or `cup_az-22.5_el30`."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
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
    step = math.gcd(*(int(view[0]) for view in views)) if len(views) > 2 else 1
    return step >= 5 or (last > USUAL_VIEWS and (step > 1 or 2 * len(views) <= last + 1))


def with_earlier_angle(named: Mapping[str, AngleName]) -> dict[str, AngleName]:
    """`cup_030_060` is a view of `cup` if every object has the same round angles in the place of 030."""
    outer = {name.object: parse_angle_name(name.object) for name in named.values()}
    angles = defaultdict(set)
    for name in outer.values():
        if not name or len(name.angles) > 1 or name.angles[0] % 1 or abs(name.angles[0]) > 360:
            return dict(named)
        angles[name.object].add(int(name.angles[0]))
    first, *others = angles.values()
    step = math.gcd(*first)
    if (
        len(first) < 2
        or step < 15
        or 360 % step
        or any(2 * len(first & other) <= len(first) for other in others)
    ):
        return dict(named)
    return {
        path: AngleName(head.object, (*head.angles, *name.angles), f"{head.camera}_{name.camera}")
        for path, name in named.items()
        if (head := outer[name.object])
    }


def _padded(angle: float) -> str:
    whole, point, fraction = f"{abs(angle):g}".partition(".")
    return f"{'-' * (angle < 0)}{whole:0>3}{point}{fraction}"
