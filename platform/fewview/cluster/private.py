"""A Ray that only this process can use: on loopback, behind a token of its own, and gone afterwards."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import psutil

from fewview.cluster.ray_internals import TEMP_DIR, internal, without

_JANITOR = """
import contextlib, psutil, shutil, sys

processes = [process for process in psutil.process_iter() if str(process.pid) in sys.argv[2:]]
sys.stdin.read()  # This returns when the driver is gone.
for process in processes:
    with contextlib.suppress(psutil.Error):
        process.kill()
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""


def private_environment() -> dict[str, str]:
    """The variables that keep Ray's processes on this machine and strangers out of them."""
    return {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps Ray on loopback.
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),  # Without one, Ray writes a token into the user's home.
        "RAY_enable_metrics_collection": "0",
    }


@contextmanager
def private_ray(log_to_driver: bool) -> Iterator[None]:
    """Start Ray and stop it again. It stops even when this process is killed."""
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, private_environment()))
        import ray

        # Ray read both settings when it was imported, which may have been before now.
        stack.enter_context(without("all_interfaces"))
        internal("forget_token")()
        # Not TMPDIR: Ray's sockets live in this folder, and a socket's path is limited to 103 bytes.
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(
                prefix="fewview-", dir=os.environ.get("RAY_TMPDIR", "/tmp"), ignore_cleanup_errors=True
            )
        )
        stack.callback(_stop, folder)
        # Even with the dashboard off, its server starts and asks cloud metadata addresses who hosts it.
        # Neither it nor the autoscaler has work on one machine, and no option of ray.init leaves them out.
        with without("dashboard"), without("autoscaler"):
            ray.init("local", include_dashboard=False, log_to_driver=log_to_driver, **{TEMP_DIR: folder})
        stack.enter_context(_janitor(folder))
        yield


@contextmanager
def _janitor(folder: str) -> Iterator[None]:
    """After kill -9 nobody is left to remove the folder, and Ray's agents would linger for a minute."""
    command = [sys.executable, "-P", "-c", _JANITOR, folder, *(str(each.pid) for each in _processes(folder))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as janitor:
        try:
            yield
        finally:
            janitor.kill()


def _processes(folder: str) -> list[psutil.Process]:
    processes = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if folder in " ".join(child.cmdline()):
                processes += [child, *child.children(recursive=True)]
    return processes


def _stop(folder: str) -> None:
    """Stop every process of the Ray in `folder`, also those that a start cut short by Ctrl-C left behind."""
    import ray

    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    processes, children = _processes(folder), psutil.Process().children()
    # Nothing in them needs saving, and a graceful stop takes seconds.
    with without("graceful_stop"):
        ray.shutdown()
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs([process for process in processes if process in children], timeout=5)
    signal.signal(signal.SIGINT, interrupt)
