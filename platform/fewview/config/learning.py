"""Keys that Q-learning alone reads must never be given in vain."""

from collections.abc import Callable, Iterable

from fewview.config.recipe import Recipe
from fewview_base.errors import InputError

Q_LEARNING_KEYS = ("epsilon", "gamma")


def with_learning_rule(recipe: Recipe, given: Iterable[str], named: Callable[[str], Recipe]) -> Recipe:
    """Where such a key is among those `given`, Q-learning is meant, unless another rule is given too.

    Beside another rule, the key may only have the value of the task's `named` recipe, as in a run's own file.
    """
    given = set(given)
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
