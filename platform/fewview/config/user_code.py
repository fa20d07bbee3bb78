"""A researcher's own code, named as `file.py:Name`.

A run's recipe names its copy as `kept:DIGEST:file.py:Name`, which is never run: opening a run that somebody
sent must not run their code.
"""

import hashlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from fewview_base.errors import USER_MODULE, InputError, failure_reason

KEPT = "kept:"
PART_KEYS = ("backbone", "aggregator", "selector")
"""The keys whose code is needed again to open a run's networks."""
CODE_KEYS = (*PART_KEYS, "reward", "policies")


def is_file(value: str) -> bool:
    return ".py:" in value and not value.startswith(KEPT)


def is_kept(value: str) -> bool:
    return value.startswith(KEPT)


def without_file_name(value: Any) -> Any:
    """A key's stored value as it is compared: code counts by its content and its name within the file."""
    if not isinstance(value, str) or not is_kept(value):
        return value
    return value.split(":")[1], value.rpartition(":")[2]


def named_files(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each key and `file.py:Name` among a recipe's values."""
    listed = {key: values[key] if key == "policies" else [values[key]] for key in CODE_KEYS if key in values}
    return [(key, value) for key, named in listed.items() for value in named if is_file(value)]


def unnamed_code_error(key: str, kept: str) -> InputError:
    option = f" (to predict or export, as --{key})" if key in PART_KEYS else ""
    return InputError(
        f"The run was trained with its author's own {key}, which is run only when you name it. "
        f"Read its copy, then add {key}=RUN/code/{key}/{kept.split(':', 2)[-1]}{option}"
    )


@dataclass(frozen=True)
class UserCode:
    """The file's content travels to the workers, so they need not see the file."""

    file_name: str
    name: str
    source: bytes

    @classmethod
    def read(cls, value: str) -> "UserCode":
        path, _, name = value.rpartition(":")
        try:
            return cls(Path(path).name, name, Path(path).read_bytes())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.source).hexdigest()[:12]

    @property
    def kept(self) -> str:
        return f"{KEPT}{self.digest}:{self.file_name}:{self.name}"

    def load(self) -> Any:
        if (name := f"{USER_MODULE}{self.digest}") not in sys.modules:
            sys.modules[name] = ModuleType(name)  # Dataclasses look their module up while it runs.
            try:
                exec(compile(self.source, self.file_name, "exec"), sys.modules[name].__dict__)
            except Exception as error:
                del sys.modules[name]
                raise InputError(f"{self.file_name} failed to load: {failure_reason(error)}") from None
        if not callable(found := getattr(sys.modules[name], self.name, None)):
            raise InputError(f"{self.file_name} defines no function or class {self.name!r}")
        return found
