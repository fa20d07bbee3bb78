"""`fewview doctor`: what this machine can do, and how to add what it cannot."""

import os
import platform
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.metadata import PackageNotFoundError, version

import typer

from fewview.cli.app import Json, app, print_json
from fewview.config.version import __version__

REQUIRED = ("ray", "torch", "timm", "numba", "pyarrow", "trimesh")
OPTIONAL = {
    "onnx": "`export RUN`",
    "onnxscript": "`export RUN`",
    "onnxruntime": "the exported example",
    "openvino": "faster prediction on a CPU",
}
PROBES = {
    "point clouds": "from fewview_render.optional import import_optional; "
    "print('Open3D', import_optional('open3d').__version__)",
    "pyrender": "from fewview_render.opengl import context; context(); print('starts on EGL')",
}
PROBE_SECONDS = 120


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    """What was found, or else the fix."""
    optional: bool = True


def examine() -> list[Check]:
    with ThreadPoolExecutor() as pool:
        probed = pool.map(_probe, PROBES, PROBES.values())
        about = f"{__version__}, on Python {platform.python_version()}, {platform.platform()}"
        required = [_library(name, "everything", optional=False) for name in REQUIRED]
        machine = list(_machine()) if all(check.ok for check in required) else []
        optional = [_library(name, use, optional=True) for name, use in OPTIONAL.items()]
        return [Check("fewview", True, about), *required, *machine, *probed, *optional]


def _library(name: str, use: str, optional: bool) -> Check:
    try:
        return Check(name, True, version(name), optional)
    except PackageNotFoundError:
        return Check(name, False, f"For {use}, run `pip install {name}`.", optional)


def _machine() -> Iterator[Check]:
    import timm
    import torch
    from huggingface_hub import try_to_load_from_cache

    from fewview.config.recipe import Recipe
    from fewview.runtime.device import Device

    gpus = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    precision = str(Device.best().dtype).removeprefix("torch.")
    yield Check("devices", True, f"{os.cpu_count()} CPUs, {', '.join(gpus) or 'no GPU'}; {precision}")

    backbone = Recipe().backbone
    repository = timm.get_pretrained_cfg(backbone).hf_hub_id
    if isinstance(try_to_load_from_cache(repository, "model.safetensors"), str):
        yield Check("weights", True, f"{backbone} is cached")
    else:
        fix = (
            f"The first training downloads {backbone}. Without a network, fetch model.safetensors from "
            f"https://huggingface.co/{repository} elsewhere, and give weights=FILE."
        )
        yield Check("weights", False, fix)


def _probe(name: str, code: str) -> Check:
    """In a process of its own: Open3D and pyrender can crash each other, and a driver can crash either."""
    try:
        ended = subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, timeout=PROBE_SECONDS
        )
    except subprocess.TimeoutExpired:
        return Check(name, False, f"It did not start in {PROBE_SECONDS} s; check the graphics driver.")
    lines = (ended.stderr if ended.returncode else ended.stdout).strip().splitlines()
    said = lines[-1].rpartition("WorkError: ")[2] if lines else "It crashed; check the graphics driver."
    return Check(name, not ended.returncode, said)


@app.command()
def doctor(as_json: Json = False) -> None:
    """Show versions, devices and back ends, and the fix for what is missing."""
    checks = examine()
    if as_json:
        print_json({"checks": [asdict(check) for check in checks]})
    else:
        for check in checks:
            print(f"{'ok' if check.ok else 'missing':<9}{check.name:<18}{check.detail}")
    raise typer.Exit(0 if all(check.ok or check.optional for check in checks) else 1)
