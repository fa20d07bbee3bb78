"""Reading a recipe from its name, a YAML file and `key=value` arguments."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from fewview.config.keys import flattened
from fewview.config.learning import with_learning_rule
from fewview.config.recipe import Recipe
from fewview.config.tasks import task_names, task_spec
from fewview_base.errors import InputError
from fewview_base.typed_files import MAX_BYTES, parse_yaml, suggestion
from fewview_data.files.location import Location

NAMED = {file.name.removesuffix(".yaml"): file for file in (files("fewview.config") / "recipes").iterdir()}
STORED_SHARE = 0.7
"""A recipe file that spells out this share of the keys was stored by a run or a sweep, not typed."""


def parse_overrides(arguments: Sequence[str] | None) -> dict[str, Any]:
    """`key=value` arguments, whose values are YAML."""
    overrides = {}
    for argument in arguments or ():
        name, equals, text = argument.partition("=")
        if not equals or not text.strip():
            raise InputError(f"{argument!r} is not of the form key=value")
        value = parse_yaml(text, argument)
        overrides[name.strip()] = as_typed(value) if name.strip().lower() == "cameras" else value
    return overrides


def as_typed(cameras: Any) -> Any:
    """Cameras that a user has typed are text, so that one called 1 wins over the number 1."""
    if isinstance(cameras, list):
        return [as_typed(camera) for camera in cameras]
    return str(cameras) if isinstance(cameras, int | float) else cameras


def read_settings(name: str, shipped: Mapping[str, Traversable], kind: str) -> tuple[dict[str, Any], Path]:
    """A shipped recipe or sweep, or a user's YAML file, with the folder that its paths start from."""
    file = Location.of(name)
    if name not in shipped and not file.info().is_file:
        raise InputError(f"{name} is neither a {kind} file nor a {kind}'s name. {suggestion(name, shipped)}")
    with shipped[name].open("rb") if name in shipped else file.open() as stream:
        document = parse_yaml(stream.read(MAX_BYTES + 1), name)
    if not isinstance(document, dict):
        raise InputError(f"{name}: a {kind} file holds lines of the form `key: value`")
    return document, file.parent.local or Path()


def load_recipe(name: str | Recipe, overrides: Mapping[str, Any] | None = None) -> Recipe:
    """A named recipe, or a YAML file that changes the named recipe under its key `recipe`."""
    recipe = (name if isinstance(name, Recipe) else _read_recipe(name)).updated(overrides or {})
    return with_learning_rule(recipe, recipe.origin.given, _read_recipe)


def _read_recipe(name: str) -> Recipe:
    if name not in NAMED and name in task_names():
        recipe = Recipe().updated({"task": name}).updated(task_spec(name).defaults)
        return recipe.as_defaults(name)
    document, folder = read_settings(name, NAMED, "recipe")
    changes = dict(flattened(document))
    base = changes.pop("recipe", None if name in NAMED else changes.get("task", "classify"))
    if base is not None and (base := str(base)) not in (known := {*NAMED, *task_names()}):
        raise InputError(f"{name}: there is no recipe {base!r} to start from. {suggestion(base, known)}")
    recipe = _read_recipe(base) if base else Recipe()
    # A stored recipe holds camera numbers. In a typed one, a camera's name wins.
    if "cameras" in changes and len(changes) < STORED_SHARE * len(recipe.identity()):
        changes["cameras"] = as_typed(changes["cameras"])
    recipe = recipe.updated(changes, folder, f"{name}: ")
    return recipe.as_defaults(name) if name in NAMED else recipe
