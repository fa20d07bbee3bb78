"""The libraries that only some features need, and what to install when one does not load."""

import importlib
from typing import Any

from fewview_base.errors import WorkError

_NEEDS = {
    "open3d": ("Point clouds need Open3D", "libegl1 libgl1 libusb-1.0-0"),
    "pyrender": ("The pyrender back end needs pyrender on EGL", "libegl1 libgl1 libgl1-mesa-dri"),
}


def import_optional(library: str) -> Any:
    try:
        return importlib.import_module(library)
    except (ImportError, OSError, AttributeError) as error:  # PyOpenGL raises the last without libEGL
        need, packages = _NEEDS[library]
        absent = isinstance(error, ModuleNotFoundError)
        raise WorkError(
            f"{need}, which did not start ({' '.join(str(error).split()):.200}). "
            + (f"Run `pip install {library}` and install" if absent else "Install")
            + f" the system packages {packages}."
        ) from error
