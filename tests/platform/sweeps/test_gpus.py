"""Placement, on a node that declares two GPUs and has none."""

import pytest

USABLE = "import fewview.cli, fewview.cluster.gpus as gpus; gpus._usable = list; fewview.cli.main()"


@pytest.fixture(scope="module")
def gpu_cluster(loopback_cluster):
    node = loopback_cluster.add_node(cpus=2, gpus=2)
    loopback_cluster.wait_for_nodes()
    yield loopback_cluster
    loopback_cluster.kill_node(node)


@pytest.fixture
def placed(gpu_cluster, shape_store, trained, own_code, tmp_path):
    """Runs a command, and gives what each process that computed a reward was given."""
    notes = tmp_path / "signals" / "gpus"
    notes.mkdir()

    def run(*command):
        options = ["--data", shape_store, "--from", trained, "--out", tmp_path / "out", "epochs=1"]
        options += [f"reward={own_code}/select.py:nearby", "--address", gpu_cluster.address]
        result = gpu_cluster.run(*command, *options, program=USABLE)
        assert result.exit_code == 0, result.stderr
        return sorted(note.read_text() for note in notes.iterdir())

    return run


def test_a_trial_gets_a_whole_gpu_by_default(placed):
    assert placed("sweep", "views", "views=2") in (["1.0 of [0]"], ["1.0 of [1]"])


def test_two_workers_share_a_gpu(placed):
    shares = placed("train", "classify", "stages=[selector]", "studies=[]", "--workers", 2, "--gpus", 0.5)
    assert [share.partition(" ")[0] for share in shares] == ["0.5", "0.5"]


def test_a_gpu_that_torch_cannot_use_is_left_alone_or_refused(gpu_cluster):
    code = """
import sys
from fewview.cluster.gpus import gpus_each
from fewview.cluster.session import ray_session
with ray_session(sys.argv[1]):
    print(gpus_each(None))
    gpus_each(1)
"""
    result = gpu_cluster.run(gpu_cluster.address, program=code)
    assert result.stdout == "0.0\n" and "so the CPUs are used" in result.stderr
    assert "InputError: torch cannot use the GPU" in result.stderr
