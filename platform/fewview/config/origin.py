"""What a recipe knows beyond its values: which keys the user gave, and what its files hold."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from fewview.config.user_code import CODE_KEYS, UserCode, is_file
from fewview_base.errors import InputError


@dataclass(frozen=True)
class Origin:
    """No field is compared, since recipes with the same values are equal."""

    named: str | None = field(default=None, compare=False)
    """The named recipe that supplied the defaults."""
    given: frozenset[str] = field(default=frozenset(), compare=False)
    """The keys that the user gave, in a file or as `key=value`."""
    weights: str | None = field(default=None, compare=False)
    """What stood for the weights file when a stored run was made. The file may be gone by now."""
    code: Mapping[str, UserCode] = field(default_factory=dict, compare=False)
    """By `file.py:Name`, the files that have been read."""

    def code_of(self, value: str) -> UserCode:
        return self.code.get(value) or UserCode.read(value)

    def weights_identity(self, path: str) -> str:
        if self.weights:
            return self.weights
        if not path.endswith(".safetensors"):
            raise InputError(f"weights={path}: give a .safetensors file; other formats can hold code")
        if not Path(path).is_file():
            raise InputError(f"weights={path}: no such file")
        stat = Path(path).stat()
        return _content_hash(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino))


@lru_cache
def _content_hash(path: str, state: tuple[int, ...]) -> str:
    """`state` is there for the cache alone: a sweep asks for each file many times."""
    with Path(path).open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def names_a_file(key: str, value: Any) -> bool:
    return isinstance(value, str) and (key == "weights" or (key in CODE_KEYS and is_file(value)))


def located(key: str, value: Any, folder: Path) -> Any:
    """A key's value, with the files that it names made absolute."""
    if key == "policies" and isinstance(value, str):
        value = [part.strip() for part in value.split(",")]
    if key == "policies" and isinstance(value, list | tuple):
        return [located("reward", each, folder) for each in value]
    value = str(value) if isinstance(value, Path) else value
    return str((folder / Path(value).expanduser()).absolute()) if names_a_file(key, value) else value
