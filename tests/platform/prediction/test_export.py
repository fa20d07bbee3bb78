"""The exported example, in a process that cannot import torch, against the predictor."""

import json
import subprocess
import sys

import numpy as np
import pytest

from fewview.prediction.predictor import Predictor
from fewview_data.store import Store

WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = sys.modules["fewview"] = None
import numpy as np
import example
print(json.dumps([example.predict(images.__getitem__) for images in np.load(sys.argv[1])]))
"""


def exported_and_predicted(cli, run, store, folder, views, columns=slice(None), **options):
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    result = cli("export", run, folder / "onnx", "--views", views, *flags)
    assert result.exit_code == 0, result.stderr
    cameras = range(store.manifest.camera_count)
    images = np.stack([store.images([row] * len(cameras), cameras) for row in store.split("test")])
    images = images[:, :, :, columns]
    np.save(folder / "images.npy", images if images.ndim == 5 else np.stack([images] * 3, axis=-1))
    command = [sys.executable, "-B", "-c", WITHOUT_TORCH, folder / "images.npy"]
    printed = subprocess.run(command, cwd=folder / "onnx", capture_output=True, text=True)
    assert printed.returncode == 0, printed.stderr
    predictor = Predictor(run, views=views, backend="torch", **options)
    expected = predictor.predict(*(each.__getitem__ for each in images))
    return zip(json.loads(printed.stdout), expected, strict=True)


def test_a_classifier(cli, studied_run, shape_store, tmp_path):
    for found, row in exported_and_predicted(
        cli, studied_run.location, Store.open(shape_store), tmp_path, "auto", columns=slice(4, 28)
    ):
        assert (found["cameras"], found["label"]) == (row["cameras"], row["label"])
        assert found["confidence"] == pytest.approx(row["confidence"], abs=1e-3)
    refused = cli("export", studied_run.location, tmp_path)
    assert refused.exit_code == 2 and "already holds other files" in refused.stderr


def test_a_detector(cli, hall, stopping_point, tmp_path):
    store = Store.open(hall / "store")
    confidence = stopping_point["confidence"]
    for found, row in exported_and_predicted(
        cli, hall / "run", store, tmp_path, "auto", confidence=confidence
    ):
        assert found["cameras"] == row["cameras"] and row["people"]
        people = ([list(person.values()) for person in each["people"]] for each in (found, row))
        np.testing.assert_allclose(*people, atol=1e-3)
