"""Reading a shipped sweep or a user's sweep file, and changing it with key=value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from fewview.config.keys import flattened
from fewview.config.loading import NAMED, as_typed, read_settings
from fewview.config.origin import names_a_file
from fewview.config.recipe import Recipe
from fewview.config.tasks import task_names
from fewview.runs.cameras import camera_numbers
from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion
from fewview_tune.spec import Objective, Resources, Space, SweepSpec

SHIPPED = {file.name.removesuffix(".yaml"): file for file in (files("fewview_tune") / "sweeps").iterdir()}
_RECIPE_KEYS = Recipe().values()
_LIST_KEYS = ("stages", "cameras", "train_views", "view_groups", "policies")
_SWITCHES = {"on": True, "yes": True, "off": False, "no": False}
_SECTIONS: dict[str, type[BaseModel]] = {"resources": Resources, "objective": Objective, "search": Space}


@dataclass(frozen=True)
class SweepFile:
    name: str
    spec: SweepSpec
    """Names each file of the user's by a label that stays the same wherever the file lies."""
    paths: dict[str, str]
    """Where the file of each label is."""
    adaptable: frozenset[str]
    """The keys of a shipped sweep, whose values are left out where a store, task or run cannot take them."""

    def located(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self._path(key, value) for key, value in changes.items()}

    def _path(self, key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._path(key, item) for item in value]
        return self.paths[value] if names_a_file(key, value) else value


def load_sweep(
    name_or_file: str, overrides: Mapping[str, Any], camera_names: Sequence[str] = ()
) -> SweepFile:
    """An override names a part of the sweep (`seeds=5`, `grid.views=[2,3]`) or a recipe key."""
    document, folder = read_settings(name_or_file, SHIPPED, "sweep")
    document = {str(name).strip().lower(): part for name, part in document.items() if part is not None}
    for name in ("set", "variants", "grid", "search", "resources", "objective"):
        if not isinstance(document.setdefault(name, {}), dict):
            raise InputError(f"{name_or_file}: {name} holds lines of the form `key: value`")
    labels = _Labels(camera_names)
    labels.relabel(document, folder)
    adaptable = {*document["grid"], *document["set"]} if name_or_file in SHIPPED else set()
    for name, value in overrides.items():
        adaptable -= _override(document, name.lower(), value, labels)
    try:
        spec = SweepSpec.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{name_or_file}: {_sentence(error)}") from None
    return SweepFile(Path(name_or_file).stem, spec, labels.paths, frozenset(adaptable))


def _override(document: dict[str, Any], name: str, value: Any, labels: "_Labels") -> set[str]:
    """Apply one override, and give the recipe keys that it has decided."""
    section, _, inner = name.partition(".")
    if section not in SweepSpec.model_fields:
        # For a key of the grid, views=[2,3] is its new values, and views=2 ends its being swept.
        is_axis = name in document["grid"] and isinstance(value, list)
        is_axis = is_axis and (name not in _LIST_KEYS or all(isinstance(item, list) for item in value))
        section, inner = "grid" if is_axis else "set", name
    change = {section: {inner: value} if inner else value}
    labels.relabel(change, Path())
    if not isinstance(document.get(section), dict) or not isinstance(change[section], dict):
        document |= change
        return set()
    if section in ("set", "grid", "search"):
        for key in change[section]:
            for other in ("set", "grid", "search"):
                if other != section:
                    document[other].pop(key, None)
        if not document["search"]:
            document.pop("samples", None)
    document[section] = document[section] | change[section]
    return set(change[section])


class _Labels:
    def __init__(self, camera_names: Sequence[str]) -> None:
        self.camera_names = camera_names
        self.paths: dict[str, str] = {}

    def relabel(self, document: dict[str, Any], folder: Path) -> None:
        """Give the document's recipe keys their dotted names, and the files that they name their labels."""

        def changes(given: Any) -> Any:
            if not isinstance(given, dict):
                return {} if given is None else given
            return {key: self._label(key, value, folder) for key, value in flattened(given)}

        for name, part in document.items():
            if name == "recipe" and isinstance(part, str):
                if part not in NAMED and part not in task_names() and "://" not in part:
                    document[name] = str(folder / Path(part).expanduser())
            elif name in ("set", "grid"):
                document[name] = changes(part)
            elif name == "variants" and isinstance(part, dict):
                document[name] = {str(variant): changes(given) for variant, given in part.items()}
            elif name == "search" and isinstance(part, dict):
                document[name] = {}
                for dotted, bounds in flattened(part):  # The name ends in the kind of space.
                    key, _, kind = dotted.rpartition(".")
                    if dotted in _RECIPE_KEYS or not key:
                        document[name][dotted] = bounds  # No kind was given, which is reported later.
                    else:
                        document[name].setdefault(key, {})[kind] = self._label(key, bounds, folder)

    def _label(self, key: str, value: Any, folder: Path) -> Any:
        if key == "cameras" and value and self.camera_names:
            listed = value if isinstance(value, list) else str(value).split(",")
            if not any(isinstance(item, list | None) or "," in str(item) for item in listed):
                return camera_numbers(as_typed(listed), self.camera_names)
        if key == "policies" and isinstance(value, str) and "," in value:
            value = [part.strip() for part in value.split(",")]
        if isinstance(value, list):
            return [self._label(key, item, folder) for item in value]
        if isinstance(value, str) and isinstance(_RECIPE_KEYS.get(key, ""), bool | None):
            value = _SWITCHES.get(value.lower(), value)  # This makes `on` and `true` one setting.
        if not names_a_file(key, value):
            return value
        path = str((folder / Path(value).expanduser()).absolute())
        label = Path(path).name if self.paths.get(Path(path).name, path) == path else path
        self.paths[label] = path
        return label


def _sentence(error: ValidationError) -> str:
    problem = error.errors()[0]
    path = [part for part in problem["loc"] if isinstance(part, str)]
    if problem["type"] == "extra_forbidden":
        known = _SECTIONS[path[0]] if len(path) > 1 else SweepSpec
        return f"unknown key {'.'.join(path)!r}. {suggestion(path[-1], known.model_fields)}"
    if path[:1] == ["seeds"]:
        return "seeds is a count, such as 5, or a list, such as [0, 1, 2]"
    if problem["type"] == "list_type":
        return f"{'.'.join(path)}: give a list of values, such as [{problem['input']}]"
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{'.'.join(path)}: {cause}" if path else cause
