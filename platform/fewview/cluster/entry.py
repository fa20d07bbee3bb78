"""What the submitter and a Ray job agree on."""

import os
import sys

PYTHON_VARIABLE = "FEWVIEW_PYTHON"
STDOUT_MARK = "stdout| "  # A job has one log, so standard output is marked for the submitter to separate.


def expose_python() -> None:
    """Run by Ray before the job: the `python` on a node's PATH need not be the one that has Ray."""
    os.environ[PYTHON_VARIABLE] = sys.executable
