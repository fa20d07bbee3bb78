"""Cameras as users name them. Text is a name before it is a number; an integer is always a number."""

import re
from collections.abc import Sequence

from fewview.config.recipe import Recipe
from fewview_base.errors import InputError
from fewview_data.files.names import printable
from fewview_data.store.manifest import Manifest

CameraName = int | str
MOST_LISTED = 24


def listed_cameras(cameras: Sequence[int], names: Sequence[str]) -> str:
    return ", ".join(printable(names[camera]) for camera in cameras)


def camera_numbers(cameras: Sequence[CameraName], names: Sequence[str]) -> list[int]:
    """The number of each camera that the user has given."""
    spelt = {_spelling(name): number for number, name in enumerate(names)}
    spelt |= {name: number for number, name in enumerate(names)}
    numbers, by_number, against_number = [], [], []
    for camera in cameras:
        text = _spelling(str(camera))
        number = int(text) if text.isdecimal() and len(text) < 9 and int(text) < len(names) else None
        named = spelt.get(camera.strip(), spelt.get(text)) if isinstance(camera, str) else None
        if named is None and number is None:
            known = listed_cameras(range(min(len(names), MOST_LISTED)), names) + ", …" * (
                len(names) > MOST_LISTED
            )
            raise InputError(
                f"There is no camera {camera!r}. The cameras 0 to {len(names) - 1} are called {known}"
            )
        by_number += [camera] * (named is None and isinstance(camera, str))
        against_number += [camera] * (named is not None and text.isdecimal() and named != number)
        numbers.append(int(text) if named is None else named)
    if by_number and against_number:
        raise InputError(
            f"Camera {against_number[0]} is a name, but {by_number[0]} can only be a number. "
            f"Give all the cameras by name: they are called {listed_cameras(range(len(names)), names)}"
        )
    return numbers


def with_camera_numbers(recipe: Recipe, manifest: Manifest) -> Recipe:
    if not recipe.cameras:
        return recipe
    numbers = camera_numbers(recipe.cameras, manifest.camera_names)
    return recipe.updated({"cameras": numbers}).with_origin(given=recipe.origin.given)


def _spelling(name: str) -> str:
    """Letter case and a number's leading zeros do not count."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", name.strip().casefold())
