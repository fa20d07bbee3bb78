"""The two errors that reach users as a sentence instead of a traceback."""


class InputError(ValueError):
    """The call or its input is wrong. The message names the file or key, and the cause."""


class WorkError(RuntimeError):
    """The call was right but the work failed. The message says what to change."""
