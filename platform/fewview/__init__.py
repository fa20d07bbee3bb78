"""Find the few camera views worth computing or sending."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from fewview.config.version import __version__

if TYPE_CHECKING:
    from fewview.api import evaluate, train
    from fewview.prediction.predictor import Predictor
    from fewview.runs.run import Run
    from fewview_base.errors import InputError, WorkError
    from fewview_data.store import Store

__all__ = ["InputError", "Predictor", "Run", "Store", "WorkError", "__version__", "evaluate", "train"]

# Each name is imported when it is first used, so that `import fewview` stays quick.
_HOMES = {
    "train": "fewview.api",
    "evaluate": "fewview.api",
    "Predictor": "fewview.prediction.predictor",
    "Run": "fewview.runs.run",
    "Store": "fewview_data.store",
    "InputError": "fewview_base.errors",
    "WorkError": "fewview_base.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewview' has no attribute {name!r}")
    return resolve_name(f"{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
