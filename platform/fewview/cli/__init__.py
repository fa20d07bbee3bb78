"""The `fewview` command. It only parses and prints; each command imports what it needs when it runs."""

import atexit
import gc
import importlib
import os
import signal
import sys

from fewview_base.errors import InputError, WorkError, exit_on_signal

# Importing a module adds its commands, and --help lists them in this order.
MODULES = (
    "demo fetch calibrate label filling inspect_store train sweep report predict export score jobs doctor"
)


def _tune_process() -> None:
    # Collecting garbage among the objects that torch imports costs a second, most of it at exit.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)
    # After Ctrl-C, a thread that is still inside Ray would start a new Ray, and not a private one.
    os.environ.setdefault("RAY_ENABLE_AUTO_CONNECT", "0")


def main() -> None:
    _tune_process()
    signal.signal(signal.SIGTERM, exit_on_signal)
    try:
        for module in MODULES.split():
            importlib.import_module(f"{__name__}.{module}")
        importlib.import_module(f"{__name__}.app").app()
    except KeyboardInterrupt:  # This is Ctrl-C before typer has started.
        sys.exit(128 + signal.SIGINT)
    except (InputError, WorkError, OSError) as error:
        print(f"fewview: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
