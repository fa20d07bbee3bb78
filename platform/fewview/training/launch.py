"""The one way to start a training, for a command and for a sweep's trial."""

import math
import sys
from contextlib import redirect_stdout

from fewview.cluster.session import MOST_THREADS, has_cluster
from fewview.runs.run import OnEpoch, Run
from fewview.training.plan import Plan
from fewview_base.errors import InputError, WorkError, code_failure
from fewview_base.progress import no_progress, progress

SMALL_PIXELS = 50_000_000
"""A larger store trains for so long that Ray Train's start, of half a minute, counts for little."""


def train(
    plan: Plan,
    workers: int = 1,
    gpus: float | None = None,
    address: str | None = None,
    cpus: int | None = None,
    on_epoch: OnEpoch | None = None,
) -> Run:
    """Train on Ray Train, or in this process if the run is small or the caller already holds `cpus` CPUs."""
    if plan.run.is_finished():  # This is known without importing torch or Ray.
        return plan.run
    pixels = int(plan.store.available.sum()) * math.prod(plan.store.manifest.size)
    if workers > 1 or not (cpus or (pixels <= SMALL_PIXELS and gpus is None and not has_cluster(address))):
        from fewview.training.distributed import train_on_ray

        return train_on_ray(plan, workers, gpus, address, cpus, on_epoch)

    import loky
    import torch

    from fewview.runtime.device import visible_gpus
    from fewview.training.pipeline import train_here

    torch.set_num_threads(cpus or min(torch.get_num_threads(), loky.cpu_count(), MOST_THREADS))
    try:
        with visible_gpus(gpus != 0), redirect_stdout(sys.stderr):  # The user's own code may print.
            return train_here(plan, on_epoch, no_progress if cpus else progress)
    except (InputError, WorkError, OSError):
        raise
    except Exception as error:
        raise WorkError(f"Training failed: {code_failure(error)}") from None
