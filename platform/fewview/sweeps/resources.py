"""Sharing the cluster out among a sweep's trials."""

import sys
from collections.abc import Callable
from functools import partial

from fewview.cluster.checks import capacity, fair_cpus, require_resources
from fewview.cluster.gpus import gpus_each
from fewview.sweeps.trial import TrialJob, TrialResources, explain
from fewview_base.errors import InputError, WorkError
from fewview_tune.driver import run_trials
from fewview_tune.schedule import Schedule, SweepLog
from fewview_tune.spec import SweepSpec
from fewview_tune.trials import Trial

SHOWN_TRIALS = 3


def trial_resources(spec: SweepSpec, shared_stages: int) -> TrialResources:
    """Goes by all trials, not those left: a stage gives the same bits only on as many threads."""
    wanted = spec.resources
    gpus = gpus_each(wanted.gpus)
    require_resources("resources of a trial", count=wanted.workers, cpus=wanted.cpus or 1, gpus=gpus)

    def cpus_for(trials: int) -> int:
        at_once = min(trials, capacity(1, gpus) // wanted.workers)
        return wanted.cpus or fair_cpus(at_once * wanted.workers, gpus)

    return TrialResources(
        wanted.workers, gpus, cpus_for(spec.trial_count), cpus_for(shared_stages or spec.trial_count)
    )


def run_on_cluster(
    schedule: Schedule, log: SweepLog, share: TrialResources, job: Callable[[Trial], TrialJob]
) -> None:
    def reserved(cpus: int) -> dict[str, float]:
        if share.workers > 1:  # Such a trial only waits for Ray Train's workers, which need every CPU.
            return {"memory": 1 << 20}
        return {"CPU": cpus, "GPU": share.gpus}

    said = ""

    def watch() -> None:
        nonlocal said  # A trial can take hours, and the progress bar moves only when one ends.
        progress_text = "; ".join(
            job(trial).progress_text() for trial in list(schedule.running.values())[:SHOWN_TRIALS]
        )
        if progress_text and progress_text != said:
            said = progress_text
            print(f"{len(schedule.running)} running: {progress_text}", file=sys.stderr, flush=True)
        try:
            require_resources("a trial", count=share.workers, cpus=share.shared_cpus, gpus=share.gpus)
        except InputError:
            raise WorkError(
                "the cluster has lost the nodes that its trials need. Run the command again to go on"
            ) from None

    run_trials(
        schedule,
        log,
        lambda trial: partial(job(trial), share),
        resources=reserved(share.cpus),
        leader_resources=reserved(share.shared_cpus),
        at_once=min(schedule.spec.trial_count, capacity(share.cpus, share.gpus) // share.workers),
        explain=explain,
        watch=watch,
    )
