"""The cluster's side of `fewview submit`: what a Ray job runs."""

import io
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from fewview.cluster.shipping import FILES, PLACEHOLDER

PYTHON_VARIABLE = "FEWVIEW_PYTHON"
STDOUT_MARK = "stdout| "  # a job has one log, and the submitter parts the two streams again


def expose_python() -> None:
    """Run by Ray before the job: the `python` on a node's PATH need not be the one that has Ray."""
    os.environ[PYTHON_VARIABLE] = sys.executable


def run(submitted_from: str, arguments: list[str]) -> None:
    from fewview.cli import main

    unpacked = Path.cwd() / FILES
    sys.argv = ["fewview", *(argument.replace(PLACEHOLDER, f"{unpacked}/") for argument in arguments)]
    # Ray deletes the folder that a job starts in, so no relative --out may end up there.
    os.chdir(submitted_from if Path(submitted_from).is_dir() else Path.home())
    print(f"Relative paths start at {Path.cwd()} on {os.uname().nodename}.", file=sys.stderr)
    output = io.StringIO()
    try:
        with redirect_stdout(output):
            main()
    finally:
        for line in io.StringIO(output.getvalue()):
            print(STDOUT_MARK + line.removesuffix("\n"))


if __name__ == "__main__":
    run(sys.argv[1], sys.argv[2:])
