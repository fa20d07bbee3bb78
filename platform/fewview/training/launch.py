"""Where a run trains: on Ray Train, or in this process if it is small."""

import math
import sys
import traceback
from contextlib import redirect_stdout
from pathlib import Path

from fewview.cluster.session import MOST_THREADS, has_cluster
from fewview.runs.run import Run
from fewview.training.plan import Plan
from fewview_base.errors import InputError, WorkError, failure_reason
from fewview_base.progress import progress

SMALL_PIXELS = 50_000_000
"""A store of more trains for so long that Ray Train's start, of half a minute, counts for little."""


def train(plan: Plan, workers: int = 1, gpus: float | None = None, address: str | None = None) -> Run:
    if plan.run.is_finished():  # known without importing torch or Ray
        return plan.run
    pixels = int(plan.store.available.sum()) * math.prod(plan.store.manifest.size)
    if pixels <= SMALL_PIXELS and workers == 1 and gpus is None and not has_cluster(address):
        return _train_small(plan)
    from fewview.training.distributed import train_on_ray

    return train_on_ray(plan, workers, gpus, address)


def _train_small(plan: Plan) -> Run:
    """With the threads, the silence and the errors of a worker of Ray Train."""
    import loky
    import torch

    from fewview.training.pipeline import train_here

    torch.set_num_threads(min(torch.get_num_threads(), loky.cpu_count(), MOST_THREADS))
    try:
        with redirect_stdout(sys.stderr):  # the user's own reward may print
            return train_here(plan, progress=progress)
    except (InputError, WorkError, OSError):
        raise
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        raise WorkError(
            f"Training failed: {failure_reason(error)} ({Path(place.filename).name}, line {place.lineno})"
        ) from None
