"""The one way to get a Ray: the one that is running, the cluster the user named, or a private one."""

import logging
import os
import signal
import socket
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

from fewview.cluster.private import private_ray
from fewview.cluster.ray_internals import without
from fewview_base.errors import InputError, exit_on_signal

CONNECT_SECONDS = 5
MOST_THREADS = 32  # A small network gains nothing from more threads in one process.
_ENVIRONMENT = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # Under `uv run`, Ray would upload the whole working folder.
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # That handler prints a native stack trace on SIGTERM.
}


def has_cluster(address: str | None) -> bool:
    """Whether `ray_session` would use a Ray that is running, and not start one."""
    return _is_connected() or _chosen(address) != "local"


def _is_connected() -> bool:
    ray = sys.modules.get("ray")
    return bool(ray and ray.is_initialized())


def _chosen(address: str | None) -> str:
    return address or os.environ.get("RAY_ADDRESS") or "local"


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Be connected to Ray inside the block. Blocks nest, and only the outermost connects and leaves."""
    if _is_connected():
        yield
        return
    address = _chosen(address)
    verbose = os.environ.get("RAY_LOG_TO_DRIVER") == "1"
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _ENVIRONMENT))
        if not verbose:
            stack.enter_context(_quiet())
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.enter_context(private_ray(verbose) if address == "local" else _joined(address, verbose))
        signal.signal(signal.SIGTERM, exit_on_signal)  # Ray has put its own there
        yield


@contextmanager
def _quiet() -> Iterator[None]:
    """Ray's libraries each set up their own loggers on import, so only the global switch holds."""
    logging.disable(logging.ERROR)
    try:
        # The listener prints a page about each worker that dies; the commands say it in a sentence.
        with warnings.catch_warnings(), without("error_printer"):
            warnings.filterwarnings("ignore", module=r"ray\b")
            yield
    finally:
        logging.disable(logging.NOTSET)


@contextmanager
def _joined(address: str, log_to_driver: bool) -> Iterator[None]:
    import ray

    if "://" in address:
        raise InputError(
            f"{address} is not a head node's HOST:PORT. To use a cluster from outside, run "
            "`fewview submit --address http://HOST:8265 -- COMMAND`."
        )
    if address != "auto":
        require_listener(address)
    try:
        ray.init(address, log_to_driver=log_to_driver)
    except ray.exceptions.AuthenticationError:
        raise token_refused(address) from None
    except (ConnectionError, RuntimeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from None
    try:
        yield
    finally:
        ray.shutdown()


def token_refused(address: str) -> InputError:
    return InputError(
        f"the Ray cluster at {address} wants its token. Put the head node's token (`ray get-auth-token`) in "
        "RAY_AUTH_TOKEN or ~/.ray/auth_token; if the cluster has none, set RAY_AUTH_MODE=disabled."
    )


def require_listener(address: str) -> None:
    """Ray keeps trying a wrong address for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError("give it as HOST:PORT, such as head:6379")
        socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {error}") from None
