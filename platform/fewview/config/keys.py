"""How a recipe key is declared: its default, its sentence, and the first stage that it affects."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

Level = Literal["network", "task", "selector", "joint", "evaluation", "machine"]
"""`network` keys fix the shape of the task network; `machine` keys change no result."""
LEVELS: tuple[Level, ...] = get_args(Level)


def key(default: Any, level: Level, description: str, legacy: Any = ..., **limits: Any) -> Any:
    """Declare a key. One that was added after format 1 names its `legacy` value, as JSON.

    That is the value with which it changes nothing. Runs that do not know the key open with it, and it does
    not count in a trial's id.
    """
    extra = {"level": level} | ({} if legacy is ... else {"legacy": legacy})
    return Field(default, description=description, json_schema_extra=extra, **limits)


def flattened(changes: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested keys by their dotted names."""
    for name, value in changes.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}".strip().lower(), value


def level_of(field: FieldInfo) -> Level:
    return field.json_schema_extra["level"]  # type: ignore[index, return-value]


class Keys(BaseModel):
    """A section of a recipe. Sections nest, and `section.key` names a key within one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def leaves(self) -> Iterator[tuple[str, Any, FieldInfo]]:
        """Each key's dotted name, value and declaration."""
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if isinstance(value, Keys):
                yield from ((f"{name}.{inner}", *rest) for inner, *rest in value.leaves())  # type: ignore[misc]
            else:
                yield name, value, field

    def legacy_values(self) -> dict[str, Any]:
        extras: dict[str, Any] = {name: field.json_schema_extra for name, _, field in self.leaves()}
        return {name: extra["legacy"] for name, extra in extras.items() if "legacy" in extra}


def as_json(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keys as a folder stores them, with lists for tuples, so that the two can be compared."""
    return dict(json.loads(json.dumps(values)))
