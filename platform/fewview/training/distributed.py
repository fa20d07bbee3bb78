"""A run on Ray Train, fed by Ray Data. All stages share one `fit`, since starting one is slow."""

import math
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from fewview.cluster.checks import fair_cpus, require_resources, require_visible
from fewview.cluster.gpus import gpus_each
from fewview.cluster.ray_internals import WRAPPED_ERROR, without
from fewview.cluster.session import ray_session
from fewview.config.common import PARTS
from fewview.runs.run import OnEpoch, Run
from fewview.training.plan import Plan, holding_folder
from fewview.training.ray_feed import FEED_CPUS, feed_from_ray
from fewview.training.relay import follow, relay
from fewview_base.errors import InputError, WorkError
from fewview_base.progress import no_progress

RETRIES = 3
GPU_WORKER_CPUS = 1.0


def train_on_ray(
    plan: Plan,
    workers: int = 1,
    gpus: float | None = None,
    address: str | None = None,
    cpus: float | None = None,
    on_epoch: OnEpoch | None = None,
) -> Run:
    """Train and evaluate on `workers` workers, each with `gpus` GPUs (by default one, where there are any).

    `cpus` is what each worker and its feed may use; by default they share out the cluster's nodes.
    """
    from fewview.training.pipeline import check_plan

    if plan.run.is_finished():
        return plan.run
    check_plan(plan, workers)
    print(f"Starting Ray Train with {workers} worker{'s' * (workers > 1)}", file=sys.stderr, flush=True)
    with ray_session(address):
        gpus = gpus_each(gpus)
        require_resources("--workers", count=workers, gpus=gpus)
        cpus = cpus or (GPU_WORKER_CPUS if gpus else fair_cpus(workers))
        weights = [plan.recipe.weights] if plan.recipe.weights and "task" in plan.recipe.stages else []
        require_visible(plan.store.location, plan.out, *weights)
        with holding_folder(plan):
            _fit_until_done(plan, workers, cpus, gpus, _epoch_watcher(plan.run, on_epoch))
    return plan.run


def _epoch_watcher(run: Run, on_epoch: OnEpoch | None) -> Callable[[], None]:
    """Each call hands `on_epoch` the epochs that the workers have written since the last."""
    told = {stage: len(run.history(stage)) for stage in PARTS}

    def look() -> None:
        if on_epoch:
            for stage in PARTS:
                for metrics in run.history(stage)[told[stage] :]:
                    told[stage] += 1
                    on_epoch(stage, metrics)

    return look


def _fit_until_done(plan: Plan, workers: int, cpus: float, gpus: float, look: Callable[[], None]) -> None:
    """Go on from the last checkpoint when a worker or its node dies, but not when the work is at fault."""
    from ray.exceptions import OutOfMemoryError
    from ray.train import TrainingFailedError

    from fewview.training.pipeline import OUT_OF_MEMORY

    for _ in range(1 + RETRIES):
        try:
            return _fit(plan, workers, cpus, gpus, look)
        except TrainingFailedError as error:
            causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, InputError | WorkError):
                raise cause
            if isinstance(cause, OutOfMemoryError):
                raise WorkError(OUT_OF_MEMORY)
        if not any(_is_death(cause) for cause in causes):
            raise WorkError(f"Training failed: {causes[-1]}")
        require_resources("--workers", count=workers, cpus=cpus, gpus=gpus)
    raise WorkError(
        f"Training workers died {1 + RETRIES} times. If their node ran out of memory, lower `batch`; "
        "otherwise run the command again to go on"
    )


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and those that Ray has wrapped in it."""
    yield error
    inner = [
        getattr(error, name, None)
        for name in (WRAPPED_ERROR, "cause", "health_check_failure", "controller_failure")
    ]
    for cause in [*getattr(error, "worker_failures", {}).values(), *inner]:
        if isinstance(cause, BaseException):
            yield from _causes(cause)


def _is_death(cause: BaseException) -> bool:
    from ray.exceptions import RayError

    return isinstance(cause, RayError) and type(cause).__name__ not in (
        "TrainingFailedError",
        "WorkerGroupError",
    )


def _fit(plan: Plan, workers: int, cpus: float, gpus: float, look: Callable[[], None]) -> None:
    from ray.train import RunConfig, ScalingConfig
    from ray.train.torch import TorchConfig, TorchTrainer

    scratch = plan.out / ".ray"
    # Ray Data's tasks starve, and the job hangs, unless the workers leave them some CPU.
    resources = {"CPU": cpus - FEED_CPUS} | ({"GPU": gpus} if gpus else {})
    trainer = TorchTrainer(
        _work,
        train_loop_config={"plan": plan, "threads": math.ceil(cpus), "gpus": gpus},
        scaling_config=ScalingConfig(num_workers=workers, use_gpu=bool(gpus), resources_per_worker=resources),
        # NCCL refuses two workers on one GPU, and a lone worker has nobody to talk to.
        torch_config=TorchConfig(backend="nccl" if gpus >= 1 and workers > 1 else "gloo"),
        run_config=RunConfig(
            name=uuid.uuid4().hex, storage_path=scratch.path, storage_filesystem=scratch.filesystem
        ),
    )
    ended = threading.Event()
    # Ray Train's handler would turn Ctrl-C into exit status 0.
    with ThreadPoolExecutor(1) as pool, without("sigint_handler"):
        shown = pool.submit(follow, scratch, ended, look)
        try:
            trainer.fit()
        finally:
            ended.set()
            wait([shown])
            scratch.delete()
            shown.result()  # If the watcher stopped the work, this raises its reason.


def _work(config: dict[str, Any]) -> None:
    import ray.train
    import torch

    from fewview.runtime.device import visible_gpus
    from fewview.runtime.workers import WorkerGroup
    from fewview.training.pipeline import work

    plan, context = config["plan"], ray.train.get_context()
    workers = WorkerGroup(context.get_world_rank(), context.get_world_size())
    torch.set_num_threads(config["threads"])
    with visible_gpus(config["gpus"]):
        work(plan, workers, feed_from_ray, relay(plan.out / ".ray") if workers.is_leader else no_progress)
