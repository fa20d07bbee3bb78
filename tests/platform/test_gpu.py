"""The CUDA paths. `make gpu` runs these."""

import numpy as np
import pytest
import torch

from fewview.prediction.predictor import Predictor
from fewview.runs.run import Run
from fewview.runtime.device import Device
from fewview_data.store import Store
from fewview_render.shapes import write_shapes

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]


@pytest.mark.parametrize("workers", [1, 2])
def test_training_on_ray_in_mixed_precision(cli, shape_store, tmp_path, workers):
    if workers > torch.cuda.device_count():
        pytest.skip("NCCL needs a GPU for each worker")
    result = cli(
        "train", "classify", "--data", shape_store, "--out", tmp_path, "--workers", workers, "--json"
    )
    assert result.exit_code == 0, result.stderr
    assert torch.cuda.get_device_name() in result.json()["cost"]["device"]
    assert "float16" in result.json()["cost"]["device"]
    first, *_, last = Run.open(tmp_path).history("task")
    assert last["loss"] < first["loss"]


def test_the_predictor_answers_as_on_the_cpu(shape_run, shape_store, monkeypatch):
    def confidences():
        predictor = Predictor(shape_run.location, views="all", precision="float32", backend="torch")
        return [row["confidence"] for row in predictor.predict(shape_store, split="test")]

    on_gpu = confidences()
    monkeypatch.setattr(Device, "best", lambda *_: Device(torch.device("cpu"), torch.float32))
    assert on_gpu == pytest.approx(confidences(), abs=0.01)


def test_pyrender_draws_the_rasterisers_silhouettes(cli, tmp_path):
    write_shapes(tmp_path / "meshes", train=1, test=0)
    shown = []
    for backend in ("raster", "pyrender"):
        result = cli("render", tmp_path / "meshes", tmp_path / backend, "--backend", backend)
        assert result.exit_code == 0, result.stderr
        shown.append(np.stack(Store.open(tmp_path / backend).images(range(6), range(6))) < 250)
    assert np.all(shown, axis=0).sum() > 0.97 * np.any(shown, axis=0).sum()
