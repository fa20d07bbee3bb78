"""The `fewview` command. It only parses and prints; each command imports what it needs when it runs."""

import importlib
import sys

from fewview.cli.app import app
from fewview_render.errors import InputError, WorkError

# Importing a module adds its commands, and --help lists them in this order.
MODULES = "demo fetch filling inspect_store train sweep report predict export score jobs doctor"


def main() -> None:
    for module in MODULES.split():
        importlib.import_module(f"{__name__}.{module}")
    try:
        app()
    except (InputError, WorkError, OSError) as error:
        print(f"fewview: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
