"""The private Ray, watched from outside its process."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from fewview.cluster.session import _joined
from fewview_base.errors import InputError

DRIVER = """
import json, os, signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits "ignore"
import ray  # before the session, as a user's script might
from fewview.cluster.session import ray_session

try:
    with ray_session(), ray_session():
        home = ray.get(ray.remote(lambda: print("noise") or os.environ["HOME"]).remote())
        print(json.dumps({"home": home, "address": ray.get_runtime_context().gcs_address}), flush=True)
        sys.stdin.readline()
except KeyboardInterrupt:
    sys.exit(130)
"""
# Loaded by every Python process of that Ray: it notes, and refuses, each try at another machine.
WATCHER = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        target = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        host = target[0] if isinstance(target, tuple) else target if event == "socket.getaddrinfo" else None
        if host not in (None, "127.0.0.1", "::1", "localhost"):
            with open(os.environ["OUTSIDE_LOG"], "a") as log:
                print(host, file=log)
            raise OSError("not loopback")

sys.addaudithook(watch)
"""
STRANGER = """
import sys
from fewview.cluster.session import ray_session
from fewview_base.errors import InputError

try:
    with ray_session(sys.argv[1]):
        print("joined")
except InputError as error:
    print(error)
"""


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.skipif(sys.platform != "linux", reason="reads other processes' sockets")
def test_private_rays_run_side_by_side_stay_private_and_end_with_their_drivers(tmp_path, wait_until):
    home, outside = tmp_path / "home", tmp_path / "outside.log"
    home.mkdir()
    (tmp_path / "sitecustomize.py").write_text(WATCHER)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "GLOO_"))
    }
    environment |= {"HOME": str(home), "PYTHONPATH": str(tmp_path), "OUTSIDE_LOG": str(outside)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    statuses = {None: 0, signal.SIGINT: 130, signal.SIGTERM: 143, signal.SIGKILL: -9}
    drivers = [
        subprocess.Popen([sys.executable, "-c", DRIVER], env=environment, text=True, **pipes)
        for _ in statuses
    ]
    try:
        said = [json.loads(driver.stdout.readline()) for driver in drivers]
        assert {each["home"] for each in said} == {str(home)}
        assert len({each["address"] for each in said}) == len(drivers)

        stranger = environment | {"RAY_AUTH_TOKEN": "a guess", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        command = [sys.executable, "-c", STRANGER, said[0]["address"]]
        assert (
            "wants its token" in subprocess.run(command, env=stranger, capture_output=True, text=True).stdout
        )

        for driver, (ending, status) in zip(drivers, statuses.items(), strict=True):
            family = psutil.Process(driver.pid).children(recursive=True)
            listening = [
                each for member in family for each in member.net_connections() if each.status == "LISTEN"
            ]
            assert {each.laddr.ip.removeprefix("::ffff:") for each in listening} == {"127.0.0.1"}
            folder = Path(re.search(r"--log_dir=(\S+)/session_", " ".join(family[0].cmdline()))[1])
            assert folder.is_dir()
            if ending:
                driver.send_signal(ending)
                driver.wait(60)
            assert driver.communicate("\n", timeout=60) == ("", "")
            assert driver.returncode == status
            wait_until(lambda family=family: not any(map(is_alive, family)), "Ray's processes to end", 30)
            assert not folder.exists()
    finally:
        for driver in drivers:
            driver.kill()
    assert not outside.exists(), outside.read_text()
    assert not list(home.iterdir())


def test_an_address_where_no_cluster_is_gets_a_sentence():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        closed = f"127.0.0.1:{unused.getsockname()[1]}"
        causes = {closed: "no Ray cluster answers", "127.0.0.1": "HOST:PORT", f"http://{closed}": "submit"}
        for address, cause in causes.items():
            with pytest.raises(InputError, match=cause), _joined(address, False):
                pass
