"""Recipes that a run or a sweep has stored, and going on with them when the defaults have changed since."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from fewview.config.keys import as_json, flattened
from fewview.config.learning import Q_LEARNING_KEYS
from fewview.config.loading import load_recipe
from fewview.config.recipe import Recipe
from fewview_base.typed_files import parse_yaml

Defaults = dict[str, dict[str, Any]]
"""By its name, the values that a named recipe had when a folder was made."""


def current_defaults(recipe: Recipe) -> Defaults:
    named = recipe.origin.named
    return {named: as_json(load_recipe(named).values())} if named else {}


@cache
def unrecorded_defaults() -> Defaults:
    """Those of the folders that record none, which versions up to 0.2 made."""
    content = (files("fewview.config") / "defaults-0.2.yaml").read_bytes()
    named = {name: dict(flattened(keys)) for name, keys in parse_yaml(content, "defaults").items()}
    return {name: named["classify"] | keys for name, keys in named.items()}


def stored_recipe(stored: Mapping[str, Any], weights: str | None) -> Recipe:
    """From a run's keys by dotted name, and what it recorded of its weights file."""
    usual = load_recipe(str(stored.get("task", "classify")))
    recipe = usual.inheriting(usual.legacy_values()).updated(stored).settled()
    # Runs of versions up to 0.2 knew the file by its name alone.
    return recipe.with_origin(weights=recipe.weights and (weights or Path(recipe.weights).name))


def resumed_recipe(recipe: Recipe, stored: Mapping[str, Any], defaults: Defaults) -> Recipe:
    """The recipe that a command meant when it made a folder, whose identity is `stored`.

    Where the folder has the default of its day, or does not know a key, today's default does not count. A
    key that the user gives keeps its value, so that a folder of other settings is still refused.
    """
    if (then := defaults.get(recipe.origin.named or "")) is None:
        return recipe
    then, known = recipe.legacy_values() | then, recipe.values().keys()
    kept = {name: value for name, value in then.items() if name in known and stored.get(name, value) == value}
    # No default names a Python file. One that does was put into the folder, and must not be run.
    recipe = recipe.inheriting({name: value for name, value in kept.items() if ".py:" not in str(value)})
    by_name = recipe.weights and stored.get("weights") == Path(recipe.weights).name
    return recipe.with_origin(weights=stored["weights"]) if by_name else recipe


def inherited_recipe(recipe: Recipe, source: Recipe, defaults: Defaults, supplied: tuple[str, ...]) -> Recipe:
    """The recipe with the settings of the run in --from, which has these defaults and supplies these stages.

    A key follows that run if it shaped the supplied weights, or if the run changed it from its default.
    """
    usual = load_recipe(recipe.task).values()
    then = source.legacy_values() | defaults.get(source.task, as_json(usual))
    ours, theirs = recipe.values(), source.values()
    shaping = source.values("network").keys() | {"cameras", "refit"}
    if "selector" in supplied:
        shaping |= source.values("selector").keys() - source.values("task").keys()
    changed = {name for name, value in as_json(theirs).items() if then.get(name) != value}
    if source.learning == "q_learning" and any(name.partition(".")[0] in Q_LEARNING_KEYS for name in changed):
        changed.add("learning")  # No other rule reads those keys, and it was once the default.
    shaping |= {name for name in source.values("task") if name.partition(".")[0] in source.spec.sections}
    # A named recipe that differs from the task's usual one was asked for, as a given key is.
    names = {name for name in (shaping | changed) - {"task", "stages", "policies"} if name in ours}
    recipe = recipe.inheriting({name: theirs[name] for name in names if ours[name] == usual[name]})
    supplies_them = supplied and recipe.weights == source.weights
    return recipe.with_origin(weights=source.origin.weights) if supplies_them else recipe
