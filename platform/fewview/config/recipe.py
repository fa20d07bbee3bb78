"""The recipe: every setting of a run, and what follows from them for its identity."""

import json
import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import (
    PrivateAttr,
    ValidationError,
    create_model,
)

from fewview.config.common import HEAD, PARTS, RecipeKeys
from fewview.config.keys import LEVELS, Level, as_json, flattened, level_of
from fewview.config.origin import Origin, located, short_hash
from fewview.config.tasks import BUILT_IN, TaskSpec, task_spec
from fewview.config.user_code import UserCode, is_file, is_kept, named_files, unnamed_code_error
from fewview_base.errors import InputError
from fewview_base.typed_files import format_yaml, suggestion

OF_SOME_TASKS = {*BUILT_IN, "aggregator", "head_epochs"}


class Recipe(RecipeKeys):
    _origin: Origin = PrivateAttr(Origin())

    def __reduce__(self) -> tuple[Any, ...]:
        return _built, (self.values(), self._origin)  # A task from another package has a class made for it.

    @property
    def spec(self) -> TaskSpec:
        return task_spec(self.task)

    @property
    def origin(self) -> Origin:
        return self._origin

    def with_origin(self, **changes: Any) -> Self:
        copy = self.model_copy()
        copy._origin = replace(self._origin, **changes)
        return copy

    def as_defaults(self, name: str) -> Self:
        """The named recipe with these values, in which the user has given no key yet."""
        return self.with_origin(named=name, given=frozenset())

    def settled(self) -> Self:
        """A copy in which no key follows a default or another run any more."""
        return self.with_origin(given=self._origin.given.union(filter(self.reads, self.values())))

    def reads(self, key: str) -> bool:
        """Whether the task reads this key."""
        return key.partition(".")[0] not in OF_SOME_TASKS - set(self.spec.sections)

    @property
    def camera_numbers(self) -> list[int] | None:
        """`cameras`, once a store has turned names into numbers."""
        return [operator.index(camera) for camera in self.cameras] if self.cameras else None  # type: ignore[arg-type]

    @property
    def parts(self) -> list[str]:
        """The stages to train, and the head's. A run that was stopped before its head supplies none."""
        fits_head = self.reads("head_epochs") and self.head_epochs and {"task", "selector"} & {*self.stages}
        return [name for name in PARTS if name in self.stages or (name == HEAD and fits_head)]

    def epochs_of(self, stage: str) -> int:
        return getattr(self, f"{stage}_epochs", None) or self.epochs

    def values(self, up_to: Level = "machine") -> dict[str, Any]:
        """By dotted name, the keys that affect this level or an earlier one."""
        levels = LEVELS[: LEVELS.index(up_to) + 1]
        return {name: value for name, value, field in self.leaves() if level_of(field) in levels}

    def identity(self, up_to: Level = "evaluation") -> dict[str, Any]:
        """Those values that the task reads, as JSON. A file stands for its content, wherever it lies."""
        values = self.kept().values(up_to)
        if values.get("weights"):
            values["weights"] = self._origin.weights_identity(values["weights"])
        return {name: value for name, value in as_json(values).items() if self.reads(name)}

    def stage_key(self, level: Level) -> str:
        """Recipes with the same key give the same output of this stage on the same store."""
        legacy = self.legacy_values()
        values = {
            name: value for name, value in self.identity(level).items() if legacy.get(name, ...) != value
        }
        return short_hash(json.dumps(values, sort_keys=True).encode())

    def kept(self) -> Self:
        """As a run stores it: the user's code is named by its copy in the run, which is never run."""

        def kept(value: str) -> str:
            return self._origin.code_of(value).kept if is_file(value) else value

        parts = {key: kept(value) for key, value in named_files(self.__dict__) if key != "policies"}
        return self.model_copy(update=parts | {"policies": tuple(map(kept, self.policies))})

    def code(self) -> list[tuple[str, UserCode]]:
        """Each key that names the user's code, with that code."""
        return [(key, self._origin.code_of(value)) for key, value in named_files(self.__dict__)]

    def with_code(self) -> Self:
        """A copy that holds the user's files as they are now, so that workers need not see them."""
        return self.with_origin(code={value: UserCode.read(value) for _, value in named_files(self.__dict__)})

    def own(self, key: str) -> Any:
        """The user's function or class that a key names, or None where it names one of ours."""
        if is_kept(value := getattr(self, key)):
            raise unnamed_code_error(key, value)
        return self._origin.code_of(value).load() if is_file(value) else None

    def updated(self, changes: Mapping[str, Any], folder: Path = Path(), source: str = "") -> "Recipe":
        """A validated copy with dotted or nested keys changed. Named files are relative to `folder`."""
        given = {name: located(name, value, folder) for name, value in flattened(changes)}
        blank = _recipe_class(str(given.get("task", self.task)))().values()
        if unknown := [name for name in given if name not in blank]:
            raise InputError(f"{source}unknown key {unknown[0]!r}. {suggestion(unknown[0], blank)}")
        values = blank | {name: value for name, value in self.values().items() if name in blank} | given
        origin = replace(self._origin, given=self._origin.given.union(given))
        try:
            return _built(
                values, origin if values["weights"] == self.weights else replace(origin, weights=None)
            )
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(part for part in problem["loc"] if isinstance(part, str))
            cause = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{source}{name}={values.get(name, '…')}: {cause}") from None

    def inheriting(self, values: Mapping[str, Any]) -> "Recipe":
        """A copy with these values for the keys that the user has not given."""
        given = self._origin.given
        inherited = {name: value for name, value in values.items() if name not in given}
        return self.updated(inherited).with_origin(given=given)

    def to_yaml(self) -> str:
        unread = {name for name in OF_SOME_TASKS if not self.reads(name)}
        return format_yaml(self.model_dump(mode="json", exclude=unread))


@cache
def _recipe_class(task: str) -> type[Recipe]:
    if not (keys := task_spec(task).keys):
        return Recipe
    section: Any = {task: (resolve_name(keys), resolve_name(keys)())}
    return create_model("Recipe", __base__=Recipe, **section)


def _built(values: Mapping[str, Any], origin: Origin) -> Recipe:
    nested: dict[str, Any] = {}
    for name, value in values.items():
        *sections, inner = name.split(".")
        reduce(lambda outer, section: outer.setdefault(section, {}), sections, nested)[inner] = value
    recipe = _recipe_class(str(values["task"])).model_validate(nested)
    recipe._origin = origin
    return recipe
