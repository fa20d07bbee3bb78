"""The cluster's side of `fewview submit`: what a Ray job runs."""

import io
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from fewview.cli import main
from fewview.cluster.entry import STDOUT_MARK
from fewview.cluster.shipping import FILES, PLACEHOLDER


def run(submitted_from: str, arguments: list[str]) -> None:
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
