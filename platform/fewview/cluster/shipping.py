"""Finding the recipe, sweep, layout and Python files that a command names, and packing them for a job."""

import json
import os
import re
from pathlib import Path
from typing import Any

from fewview_base.typed_files import format_yaml, parse_yaml

FILES = "fewview-files"  # They have their own folder, so that a user's random.py hides no module.
PLACEHOLDER = f"<{FILES}>/"  # The job replaces this with the folder that they were unpacked to.
_REFERENCE = re.compile(r"(?P<file>.+\.(?:ya?ml|json|py))(?P<name>:\w+)?", re.IGNORECASE)


def _listed(key: Any, value: Any) -> Any:
    """Policies may be given as one text with commas."""
    if str(key).strip().lower() == "policies" and isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value


class JobFiles:
    """Copies of local files, side by side in `folder`/FILES."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / FILES
        self.names: dict[Path, str] = {}

    def argument(self, text: str) -> str:
        """The argument as the job should get it: FILE, KEY=FILE, --option=FILE or KEY=[FILE, ...]."""
        key, equals, value = text.partition("=")
        if (whole := self._rewrite(text, Path.cwd(), PLACEHOLDER)) != text or not equals:
            return whole
        if not value.startswith("[") and isinstance(policies := _listed(key, value), list):
            value = json.dumps(policies)
        if value.startswith(("[", "{")) and _REFERENCE.search(value):
            return f"{key}={json.dumps(self._rewrite(parse_yaml(value, key), Path.cwd(), PLACEHOLDER))}"
        return f"{key}={self._rewrite(value, Path.cwd(), PLACEHOLDER)}"

    def _rewrite(self, value: Any, beside: Path, prefix: str) -> Any:
        if isinstance(value, dict):
            return {key: self._rewrite(_listed(key, item), beside, prefix) for key, item in value.items()}
        if isinstance(value, list):
            return [self._rewrite(item, beside, prefix) for item in value]
        if isinstance(value, str) and (reference := _REFERENCE.fullmatch(value)):
            # This uses os.path, since pathlib raises for text that could not be a path.
            path = beside / os.path.expanduser(reference["file"])  # noqa: PTH111
            if os.path.isfile(path):  # noqa: PTH113
                return f"{prefix}{self._add(path.absolute())}{reference['name'] or ''}"
        return value

    def _add(self, path: Path) -> str:
        if path.resolve() in self.names:
            return self.names[path.resolve()]
        name = path.name
        while name in self.names.values():
            name = f"_{name}"
        self.names[path.resolve()] = name
        content = path.read_bytes()
        if path.suffix.lower() != ".py":
            document = parse_yaml(content, str(path))
            if (rewritten := self._rewrite(document, path.parent, "")) != document:
                content = format_yaml(rewritten).encode()
        self.folder.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(content)
        return name
