"""The real parts that the tests share: Ray, a cluster of several nodes, an S3 server and sample data."""

import io
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest

from fewview.cli import main
from fewview.cluster.private import private_environment
from fewview.cluster.session import ray_session
from fewview_base.errors import WorkError
from fewview_render.optional import import_optional

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
S3_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def wait_until(condition, what, seconds=120):
    """Poll until `condition` gives something true, and return that. An OSError counts as "not yet"."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.1)
    pytest.fail(f"waited {seconds} s for {what}")


def kill_tree(process):
    if process.poll() is None:
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                member.kill()
    process.wait()


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a package or a program")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        lacks_data = "sample data" in report.longrepr[2] and not SHARED_DATA.exists()
        if not (lacks_data or item.get_closest_marker("gpu")):
            report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


def pytest_configure(config):
    # Set before anything starts: Ray's workers inherit it, and the S3 client reads it once.
    os.environ.update(S3_ENVIRONMENT, AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_ports(1)[0]}")
    features = tempfile.TemporaryDirectory(prefix="features-")
    config.add_cleanup(features.cleanup)
    os.environ["FEWVIEW_CACHE"] = features.name
    for name in ("RAY_ADDRESS", "AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        os.environ.pop(name, None)


@pytest.fixture(scope="session", name="wait_until")
def wait_until_fixture():
    return wait_until


@pytest.fixture(scope="session")
def ray_cluster():
    """One private Ray for all tests. Gives its address, which a subprocess can join with --address."""
    with ray_session():
        import ray

        yield ray.get_runtime_context().gcs_address


@pytest.fixture(scope="session")
def shared_data(tmp_path_factory):
    """`shared_data("eth80")` is the folder of that sample archive, unpacked once. Do not change it."""

    @cache
    def unpack(name):
        archive = SHARED_DATA / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(f"the sample data {archive} is absent")
        folder = tmp_path_factory.mktemp("data")
        with tarfile.open(archive) as content:
            content.extractall(folder, filter="data")
        return folder / name

    return unpack


@pytest.fixture
def open3d():
    try:
        return import_optional("open3d")
    except WorkError as error:
        pytest.skip(str(error))


@dataclass
class Result:
    exit_code: int
    stdout: str
    stderr: str

    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)


@pytest.fixture(scope="session")
def cli(ray_cluster):
    """`cli("inspect", store, "--json")` runs the command in this process, on the shared Ray."""

    def run(*arguments):
        stdout, stderr = io.StringIO(), io.StringIO()
        with (
            patch.object(sys, "argv", ["fewview", *map(str, arguments)]),
            redirect_stdout(stdout),
            redirect_stderr(stderr),
            pytest.raises(SystemExit) as stopped,
        ):
            main()
        return Result(stopped.value.code or 0, stdout.getvalue(), stderr.getvalue())

    return run


@pytest.fixture(scope="session")
def shape_store(cli, tmp_path_factory):
    """The path of a store of generated shapes: 8 train and 3 test a class, ring12 at 32 px. Read-only."""
    from fewview_render.shapes import write_shapes

    folder = tmp_path_factory.mktemp("shapes")
    write_shapes(folder / "meshes", train=8, test=3, seed=0)
    result = cli("render", folder / "meshes", folder / "store", "--size", 32)
    assert result.exit_code == 0, result.stderr
    return folder / "store"


@pytest.fixture(scope="session")
def s3_bucket(tmp_path_factory):
    from pyarrow.fs import S3FileSystem

    if not (weed := shutil.which("weed")):
        pytest.skip("SeaweedFS (`weed`) is not on PATH")
    folder = tmp_path_factory.mktemp("s3")
    key = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "test", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    port = int(endpoint.rpartition(":")[2])
    services = ["master.port", "volume.port", "filer.port"]
    services += [f"{service}.grpc" for service in [*services, "s3.port"]]
    command = [weed, "server", "-s3", "-dir=.", "-s3.config=s3.json", "-master.telemetry=false"]
    command += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-s3.port={port}", "-s3.port.iceberg=0"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=32"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += [f"-{name}={free}" for name, free in zip(services, free_ports(len(services)), strict=True)]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        wait_until(lambda: not socket.create_connection(("127.0.0.1", port)).close(), "SeaweedFS")
        files = S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True)
        wait_until(lambda: not files.create_dir("fewview"), "the bucket")
        yield "s3://fewview"
    finally:
        kill_tree(server)


@pytest.fixture
def s3(s3_bucket):
    """A fresh s3:// prefix on a SeaweedFS server. AWS_ENDPOINT_URL and the credentials are set."""
    return f"{s3_bucket}/{secrets.token_hex(4)}"


# `ray start --address` is for nodes that listen on every interface, so this does what ray.cluster_utils does.
WORKER_NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams

ports = {"min_worker_port": 0, "max_worker_port": 0, "dashboard_agent_listen_port": int(sys.argv[2])}
# Left to choose, nodes that start together take the same socket names.
sockets = {f"{kind}_socket_name": f"{sys.argv[3]}.{kind}" for kind in ("raylet", "plasma_store")}
own = {"num_cpus": int(sys.argv[4]), "num_gpus": int(sys.argv[5])}
Node(RayParams(gcs_address=sys.argv[1], object_store_memory=200_000_000, **own, **ports, **sockets))
print("This node will now block.")
signal.pause()
"""


class LoopbackCluster:
    """Nodes in processes of their own, as on separate machines. The head has the job server and no CPU."""

    def __init__(self, folder):
        self.folder, self.nodes = folder, []
        port, job_port = free_ports(2)
        self.address, self.url = f"127.0.0.1:{port}", f"http://127.0.0.1:{job_port}"
        # With this file in its home, Ray does not ask cloud metadata addresses who hosts it.
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = os.environ | private_environment()
        self.environment |= {
            "HOME": str(folder),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "RAY_TMPDIR": str(folder),
            "RAY_USAGE_STATS_REPORT_URL": "nowhere",  # `ray start` reports even that reports are off
            "RAY_health_check_period_ms": "1000",  # a dead node is noticed in seconds, not half a minute
            "RAY_health_check_initial_delay_ms": "0",
        }
        options = [f"--port={port}", f"--dashboard-port={job_port}", "--num-cpus=0"]
        options += [f"--dashboard-agent-listen-port={free_ports(1)[0]}", "--object-store-memory=200000000"]
        self._launch("-m", "ray.scripts.scripts", "start", "--head", "--block", *options)

    def _launch(self, *arguments, wrapper=()):
        path = self.folder / f"node{len(self.nodes)}.log"
        with path.open("w") as log:
            command = [*wrapper, sys.executable, "-u", *arguments]
            node = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log, cwd=self.folder)
        self.nodes.append((node, path))
        return node

    def add_node(self, cpus=1, gpus=0, wrapper=()):
        """Start a node, whose GPUs need not exist. It has joined once `wait_for_nodes` returns."""
        arguments = [self.address, free_ports(1)[0], self.folder / f"node{len(self.nodes)}", cpus, gpus]
        return self._launch("-c", WORKER_NODE, *map(str, arguments), wrapper=wrapper)

    def wait_for_nodes(self):
        for node, log in self.nodes:
            wait_until(lambda n=node, log=log: n.poll() or "will now block" in log.read_text(), "a node")
            assert "will now block" in log.read_text(), log.read_text()

    def workers(self):
        """The processes of the live one-CPU nodes."""
        return [node for node, _ in self.nodes[1:] if node.poll() is None]

    def kill_node(self, node):
        kill_tree(node)

    def start(self, *arguments, program=None, **options):
        """Start `fewview` in a process of its own that holds the token. Add `--address` yourself."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.environment} | options
        command = [sys.executable, *(("-c", program) if program else ("-m", "fewview")), *map(str, arguments)]
        return subprocess.Popen(command, text=True, **options)

    def run(self, *arguments, **options):
        process = self.start(*arguments, **options)
        try:
            stdout, stderr = process.communicate(timeout=600)
        finally:
            kill_tree(process)
        return Result(process.returncode, stdout, stderr)


@contextmanager
def running_cluster():
    with tempfile.TemporaryDirectory(prefix="nodes-", dir="/tmp") as folder:  # socket paths must be short
        cluster = LoopbackCluster(Path(folder))
        try:
            cluster.wait_for_nodes()
            yield cluster
        finally:
            for node, _ in reversed(cluster.nodes):
                kill_tree(node)


@pytest.fixture(scope="session")
def loopback_cluster():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def nodes(loopback_cluster):
    """A head and two one-CPU nodes. A node that an earlier test killed is replaced."""
    for _ in range(2 - len(loopback_cluster.workers())):
        loopback_cluster.add_node()
    loopback_cluster.wait_for_nodes()
    return loopback_cluster
