"""Where the cameras stand around an object: the two published layouts, or a user's file."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewview_base.errors import InputError
from fewview_base.typed_files import parse_yaml, suggestion

MAX_VIEWS = 256


@dataclass(frozen=True)
class View:
    """A camera that looks at the object's centre. Angles are in degrees."""

    azimuth: float
    """0 looks from -y, and 90 from +x."""
    elevation: float
    """Above the horizon; 90 looks straight down."""
    roll: float = 0.0
    """The camera turns clockwise about its line of sight, as seen from behind."""

    def __post_init__(self) -> None:
        # Rounding makes a layout compare equal across machines whose trigonometry differs in the last bit.
        for field in ("azimuth", "elevation", "roll"):
            object.__setattr__(self, field, round(float(getattr(self, field)), 9))


@dataclass(frozen=True)
class Layout:
    name: str
    views: tuple[View, ...]


def _view_from(x: float, y: float, z: float, roll: float = 0.0) -> View:
    azimuth = math.degrees(math.atan2(x, -y)) % 360 if x or y else 0.0
    return View(azimuth, math.degrees(math.atan2(z, math.hypot(x, y))), roll)


def _dodecahedron() -> tuple[View, ...]:
    """Its corners, in the order of RotationNet's published views."""
    long = (1 + math.sqrt(5)) / 2
    short = 1 / long
    corners: list[tuple[float, float, float]] = []
    corners += [(x, y, z) for y in (-1, 1) for x in (1, -1) for z in (1, -1)]
    corners += [(x, 0, z) for x in (short, -short) for z in (long, -long)]
    corners += [(0, y, z) for y in (-long, long) for z in (short, -short)]
    corners += [(x, y, 0) for x in (long, -long) for y in (-short, short)]
    return tuple(_view_from(*corner) for corner in corners)


LAYOUTS = {
    "ring12": Layout("ring12", tuple(View(30 * step, 30) for step in range(12))),
    "dodeca20": Layout("dodeca20", _dodecahedron()),
}


def load_layout(name_or_file: str | Path) -> Layout:
    """A built-in layout by its name, or the one in a YAML file (see docs/rendering.md)."""
    name, path = str(name_or_file), Path(name_or_file)
    if name.lower() in LAYOUTS:
        return LAYOUTS[name.lower()]
    try:
        document = parse_yaml(path.read_bytes(), name)
    except OSError as error:
        raise InputError(
            f"{name}: not a layout's name, and not readable as a file ({error.strerror}). "
            + suggestion(name, LAYOUTS)
        ) from None
    entries = document.get("views") if isinstance(document, dict) and len(document) == 1 else None
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{name}: expected one key, 'views', that lists {{azimuth: ..., elevation: ...}}")
    if len(entries) > MAX_VIEWS:
        raise InputError(f"{name}: {len(entries):,} views; the limit is {MAX_VIEWS}")
    views = tuple(_parse_view(entry, f"{name}, view {number}") for number, entry in enumerate(entries))
    return Layout(path.stem, views)


def _parse_view(entry: Any, where: str) -> View:
    keys = set(entry) - {"roll"} if isinstance(entry, dict) else set()
    known = {"azimuth", "elevation", "direction", "roll"}
    for key in sorted(map(str, keys - known)):
        raise InputError(f"{where}: unknown key {key!r}. {suggestion(key, known)}")
    if keys == {"azimuth", "elevation"}:
        view = View(**{key: _number(value, f"{where}, {key}") for key, value in entry.items()})
        if abs(view.elevation) > 90:
            raise InputError(f"{where}: elevation {view.elevation:g} is outside -90 to 90 degrees")
        return view
    if keys == {"direction"} and isinstance(entry["direction"], list) and len(entry["direction"]) == 3:
        x, y, z = (_number(value, f"{where}, direction") for value in entry["direction"])
        if not (x or y or z):
            raise InputError(f"{where}: the direction has no length")
        return _view_from(x, y, z, _number(entry.get("roll", 0), f"{where}, roll"))
    raise InputError(f"{where}: give either azimuth and elevation, or direction: [x, y, z]")


def _number(value: Any, where: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) < 1e30:
        raise InputError(f"{where}: {value!r:.40} is not a number")
    return float(value)
