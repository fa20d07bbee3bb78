"""The two errors that reach users as a sentence instead of a traceback."""

import traceback
from pathlib import Path

USER_MODULE = "fewview_user_"
"""How the name of a module that holds the user's own code begins."""


class InputError(ValueError):
    """The call or its input is wrong. The message names the file or key, and the cause."""


class WorkError(RuntimeError):
    """The call was right but the work failed. The message says what to change."""


def failure_reason(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError | WorkError) else f"{type(error).__name__}: {text}"


def exit_on_signal(number: int, frame: object) -> None:
    """As an exception, so that locks and leases are given back."""
    raise SystemExit(128 + number)


def code_failure(error: BaseException) -> str:
    """The reason, with the line that raised it: the last one in the user's own file, if one took part."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [each for each in frames if each[0].f_globals.get("__name__", "").startswith(USER_MODULE)]
    frame, line = (own or frames)[-1]
    return f"{failure_reason(error)} ({Path(frame.f_code.co_filename).name}, line {line})"
