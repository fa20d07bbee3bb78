import json
import os
import subprocess
import sys

import ray


def test_each_missing_piece_is_named_with_its_fix(tmp_path):
    for library in ("open3d", "pyrender"):
        (tmp_path / f"{library}.py").write_text("raise OSError('libGL.so.1: cannot open shared object file')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    ended = subprocess.run(
        [sys.executable, "-m", "fewview", "doctor", "--json"], env=environment, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr  # the main job needs none of them
    checks = {check["name"]: check for check in json.loads(ended.stdout)["checks"]}
    assert checks["ray"]["detail"] == ray.__version__
    for name, fix in {
        "point clouds": "libusb-1.0-0",
        "pyrender": "libgl1-mesa-dri",
        "weights": "weights=FILE",
    }.items():
        assert not checks[name]["ok"] and fix in checks[name]["detail"]
