"""A researcher's own reward or selector, named as `file.py:Name`.

A run's recipe names its copy as `kept:DIGEST:file.py:Name`, which is never run: opening a run that somebody
sent must not run their code.
"""

import hashlib
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from fewview_base.errors import InputError

KEPT = "kept:"


def is_file(value: str) -> bool:
    return ".py:" in value and not value.startswith(KEPT)


def identity(value: str) -> str:
    """What a run's recipe holds for a `reward` or `selector`."""
    return UserCode.read(value).kept if is_file(value) else value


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
        module = ModuleType(f"fewview_user_{self.digest}")
        sys.modules[module.__name__] = module  # dataclasses look their module up
        try:
            exec(compile(self.source, self.file_name, "exec"), module.__dict__)
        except Exception as error:
            raise InputError(f"{self.file_name} failed to load: {type(error).__name__}: {error}") from None
        if not callable(found := getattr(module, self.name, None)):
            raise InputError(f"{self.file_name} defines no function or class {self.name!r}")
        return found


def own_code(key: str, value: str) -> UserCode | None:
    """The code that a key's value names, or None for one of ours."""
    if value.startswith(KEPT):
        named = value.split(":", 2)[-1]
        raise InputError(
            f"The run was trained with its author's own {key}, which is run only when you name it. "
            f"Read its copy, then add {key}=RUN/code/{key}/{named}"
            + " (to predict or export, as --selector)"
            * (key == "selector")
        )
    return UserCode.read(value) if is_file(value) else None
