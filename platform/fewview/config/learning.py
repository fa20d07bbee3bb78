"""Keys that say how the selector learns must never be given in vain."""

from collections.abc import Callable, Iterable

from fewview.config.recipe import Recipe
from fewview_base.errors import InputError

Q_LEARNING_KEYS = ("epsilon", "gamma")
CELL_BY_CELL = ("cells", "all_actions", "cell_loss")
"""Only this selector, under this rule, learns this reward cell by cell. Others learn one number a camera."""


def learns_cell_by_cell(recipe: Recipe) -> bool:
    return (recipe.selector, recipe.learning, recipe.reward) == CELL_BY_CELL


def with_learning_rule(recipe: Recipe, given: Iterable[str], named: Callable[[str], Recipe]) -> Recipe:
    """The recipe with the rule and the selector that the `given` keys call for."""
    given = set(given)
    recipe = _with_rule(recipe, given, named)
    if recipe.selector == "cells" and "selector" not in given and not learns_cell_by_cell(recipe):
        # That selector cannot tell cameras apart, so it could not learn a reward such as their cost.
        return recipe.updated({"selector": "two_branch"})
    return recipe


def _with_rule(recipe: Recipe, given: set[str], named: Callable[[str], Recipe]) -> Recipe:
    """Where a key of Q-learning is among those `given`, that rule is meant, unless another rule is given too.

    Beside another rule, the key may only have the value of the task's `named` recipe, as in a run's own file.
    """
    asked = sorted(name for name in given if name.partition(".")[0] in Q_LEARNING_KEYS)
    if not asked or recipe.learning == "q_learning":
        return recipe
    if "learning" not in given:
        return recipe.updated({"learning": "q_learning"})
    ours, theirs = recipe.values(), named(recipe.task).values()
    if unread := [name for name in asked if ours[name] != theirs[name]]:
        key = unread[0]
        raise InputError(f"{key}={ours[key]}: only learning=q_learning reads it, not {recipe.learning}")
    return recipe
