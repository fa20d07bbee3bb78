"""How a recipe key is declared: its default, its sentence, and the first stage that it affects."""

from collections.abc import Iterator
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

Level = Literal["network", "task", "selector", "joint", "evaluation", "machine"]
"""`network` keys fix the shape of the task network; `machine` keys change no result."""
LEVELS: tuple[Level, ...] = get_args(Level)


def key(default: Any, level: Level, description: str, **limits: Any) -> Any:
    return Field(default, description=description, json_schema_extra={"level": level}, **limits)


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
