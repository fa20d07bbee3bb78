import textwrap

import pytest

from fewview.config.loading import load_recipe
from fewview.training.plan import plan_run

TINY = {
    "backbone": "test_resnet",
    "pretrained": False,
    "lr": 0.003,
    "epochs": 3,
    "head_epochs": 1,
    "episodes": 2,
    "augmented_copies": 0,
    "cameras": [0, 3, 6, 9],
    "checkpoint_seconds": 0,
}
# The reward doubles as the tests' handle on a running trial: see the files that it looks for.
OWN_CODE = """
    import os, time
    from pathlib import Path

    import ray
    import torch

    calls = 0

    def nearby(step):
        global calls
        calls += 1
        signals = Path({signals!r})
        if (signals / "gpus").exists():
            held = ray.get_runtime_context().get_assigned_resources().items()
            share = max((count for name, count in held if name.startswith("GPU")), default=0)
            (signals / "gpus" / str(os.getpid())).write_text(f"{{share}} of {{ray.get_gpu_ids()}}")
        if (signals / "fail").exists() and step.task.recipe.views == 3:
            raise MemoryError
        while (signals / "hold").exists() and calls > 4:  # past the first checkpoint
            (signals / f"held-{{os.getpid()}}").touch()
            time.sleep(0.1)
        return -(step.camera - step.state.cameras[:, 0]).abs().float()

    class ByFirstCamera(torch.nn.Module):
        def __init__(self, cameras, shape):
            super().__init__()
            self.values = torch.nn.Embedding(cameras, cameras)

        def forward(self, observations, cameras, mask):
            return self.values(cameras[:, 0])
"""


@pytest.fixture(scope="session")
def tiny():
    return TINY


@pytest.fixture(scope="session")
def trained(shape_store, tmp_path_factory):
    """A finished run on four of the store's cameras."""
    from fewview.training.pipeline import train_here

    out = tmp_path_factory.mktemp("trained") / "run"
    train_here(plan_run(load_recipe("classify", TINY), shape_store, out))
    return out


@pytest.fixture
def own_code(tmp_path):
    """A researcher's folder with `select.py`, whose name would hide a standard module if it were imported."""
    (tmp_path / "signals").mkdir()
    (tmp_path / "my code").mkdir()
    source = textwrap.dedent(OWN_CODE).format(signals=str(tmp_path / "signals"))
    (tmp_path / "my code" / "select.py").write_text(source)
    return tmp_path / "my code"
