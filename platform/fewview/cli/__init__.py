"""The `fewview` command. It only parses and prints; each command imports what it needs when it runs."""

import importlib
import pkgutil
import sys

from fewview.cli.app import app
from fewview_render.errors import InputError, WorkError


def main() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    try:
        app()
    except (InputError, WorkError, OSError) as error:
        print(f"fewview: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
