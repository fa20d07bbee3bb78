"""The two errors that reach users as a sentence instead of a traceback."""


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
