"""Where a run trains: on Ray Train, or in this process if it is small."""

import math

from fewview.cluster.session import has_cluster
from fewview.run import Run
from fewview.training.plan import Plan
from fewview_data.progress import progress

SMALL_PIXELS = 50_000_000
"""A store of more trains for so long that Ray Train's start, of half a minute, counts for little."""


def train(plan: Plan, workers: int = 1, gpus: float | None = None, address: str | None = None) -> Run:
    if plan.run.is_finished():  # known without importing torch or Ray
        return plan.run
    pixels = int(plan.store.available.sum()) * math.prod(plan.store.manifest.size)
    if pixels <= SMALL_PIXELS and workers == 1 and gpus is None and not has_cluster(address):
        from fewview.training.pipeline import train_here

        return train_here(plan, progress=progress)
    from fewview.training.distributed import train_on_ray

    return train_on_ray(plan, workers, gpus, address)
