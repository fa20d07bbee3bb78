"""Training and evaluating from Python, as the commands do."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fewview.config.recipe import Recipe
from fewview.runs.run import Run, data_frame
from fewview.training import launch
from fewview.training.plan import plan_run, resolve_recipe
from fewview_base.progress import progress
from fewview_data.files.location import Where
from fewview_data.store import Store

if TYPE_CHECKING:
    import pandas as pd


def train(
    recipe: Where | Recipe,
    data: Where | Store,
    out: Where,
    overrides: Mapping[str, Any] | None = None,
    *,
    source: Where | Run | None = None,
    workers: int = 1,
    gpus: float | None = None,
    address: str | None = None,
    **keys: Any,
) -> Run:
    """Do what `fewview train` does: `train("classify", "store", "run", views=3)`. `source` is its --from.

    Recipe keys are keywords. Those with a dot go in `overrides`, or are nested: `classify={"flip": True}`.
    """
    changes, supplier = {**(overrides or {}), **keys}, source.location if isinstance(source, Run) else source
    resolved = resolve_recipe(recipe if isinstance(recipe, Recipe) else str(recipe), changes, supplier)
    return launch.train(plan_run(resolved, data, out, supplier), workers, gpus, address)


def evaluate(
    run: Where | Run,
    data: Where | Store | None = None,
    split: str = "test",
    overrides: Mapping[str, Any] | None = None,
    *,
    out: Where | None = None,
    **keys: Any,
) -> "pd.DataFrame":
    """Do what `fewview evaluate` does, and give a row for each network and policy.

    The table's `attrs` hold the rest of what the command prints with --json, such as `advice`.
    """
    from fewview.evaluation import evaluate as evaluation  # This imports torch.

    where = data.location if isinstance(data, Store) else data
    found = evaluation.evaluate(run, where, split, {**(overrides or {}), **keys}, out, progress)
    table = data_frame(found["results"])
    table.attrs = {key: value for key, value in found.items() if key not in ("results", "networks")}
    return table
