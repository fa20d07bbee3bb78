"""What a cluster could never do is refused at once."""

import inspect
import re
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest
import ray

from fewview.cluster import ray_internals
from fewview.cluster.checks import capacity, require_resources
from fewview.cluster.jobs import PACKAGES
from fewview_base.errors import InputError


def test_processes_span_neither_nodes_nor_gpus(ray_cluster, monkeypatch):
    nodes = [
        {"Alive": True, "Resources": {"CPU": 8, "GPU": 2}},
        {"Alive": True, "Resources": {"CPU": 3}},
        {"Alive": False, "Resources": {"CPU": 64, "GPU": 8}},
    ]
    monkeypatch.setattr(ray, "nodes", lambda: nodes)
    assert [capacity(cpus) for cpus in (1, 2, 4, 9)] == [11, 5, 2, 0]
    assert [capacity(1, gpus) for gpus in (1, 0.6, 0.5, 0.3, 0.1)] == [2, 2, 4, 6, 8]
    require_resources("workers", count=4, gpus=0.5)
    with pytest.raises(InputError, match=r"\(11 CPU, 2 GPU\) has room for 2"):
        require_resources("workers", count=3, gpus=0.6)


def test_a_folder_that_one_node_has_its_own_copy_of_is_refused(nodes, shape_store, tmp_path):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(tmp_path)]
    if subprocess.run(["env", *hide, "true"], capture_output=True).returncode:
        pytest.skip("giving a node its own folder needs the right to mount")
    node = nodes.add_node(wrapper=hide)
    try:
        nodes.wait_for_nodes()
        options = ["--data", shape_store, "--out", tmp_path, "--address", nodes.address]
        result = nodes.run("sweep", "views", *options, "backbone=test_resnet")
    finally:
        nodes.kill_node(node)
    assert result.exit_code == 2
    assert f"cannot see {tmp_path}" in result.stderr and "Traceback" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == [".fewview-lock"]


def test_ray_still_has_every_private_name_that_we_use():
    import ray
    from ray.train.v2._internal.exceptions import UserExceptionWithTraceback

    for name in ray_internals.NAMES:
        ray_internals.internal(name)
    assert f'"{ray_internals.TEMP_DIR}"' in inspect.getsource(inspect.getmodule(inspect.unwrap(ray.init)))
    cause = ValueError()
    assert getattr(UserExceptionWithTraceback(cause, ""), ray_internals.WRAPPED_ERROR) is cause


def test_no_other_module_touches_them():
    private = re.compile(r"\bray(\.\w+)*\._[a-z]")
    sources = [file for package in PACKAGES for file in Path(str(files(package))).rglob("*.py")]
    assert [file.name for file in sources if private.search(file.read_text())] == ["ray_internals.py"]
