"""A whole run: its stages in order, then its evaluation. Finished parts are skipped. Needs no Ray."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pkgutil import resolve_name
from typing import cast

import numpy as np
import torch

from fewview.config.common import HEAD
from fewview.evaluation.evaluate import evaluate_into
from fewview.evaluation.own_policies import policy_code
from fewview.modeling.network import TaskNetwork
from fewview.runs.cache import FeatureCache, network_key, plain_features
from fewview.runs.context import RunContext
from fewview.runs.features import Encoder
from fewview.runs.models import Model
from fewview.runs.run import OnEpoch, Run
from fewview.runtime.tensor_files import load_tensors
from fewview.runtime.workers import WorkerGroup
from fewview.selection.learning import RuleClass
from fewview.selection.rewards import Reward, rewards_of
from fewview.tasks.base import Task, make_task
from fewview.tasks.inputs import Samples, Seed
from fewview.training.batches import Feed, copy_seeds, feed_here
from fewview.training.board import write_board
from fewview.training.dry_run import check_networks
from fewview.training.head_stage import HeadStage
from fewview.training.loop import run_stage
from fewview.training.plan import Plan, holding_folder
from fewview.training.stages import JointStage, SelectorStage, Stage, TaskStage
from fewview_base.errors import InputError, WorkError
from fewview_base.progress import Progress, no_progress
from fewview_base.typed_files import suggestion


def check_plan(plan: Plan, workers: int = 1) -> None:
    """The last checks, most of which need the task, and so torch."""
    if plan.recipe.batch % workers:
        raise InputError(f"batch={plan.recipe.batch} cannot be shared evenly by {workers} workers")
    task = make_task(plan.recipe, plan.store.manifest)
    samples = task.samples(plan.store)
    for split in ("train", "validation"):
        if not len(samples.split(split)):
            raise InputError(f"{plan.store.location} has too few labelled samples: none in its {split} split")
    # A run that has begun goes on, whatever an earlier version let pass.
    if not plan.run.is_set_up() and (problems := plan.store.split_problems()):
        raise InputError(f"{plan.store.location}: {' '.join(problems[:3])}")
    policy_code(task)
    if set(plan.recipe.stages) - {"task"}:
        _reward(task, plan)
        _rule_class(task)
    check_networks(task, {*plan.supplied, *plan.recipe.stages} != {"task"}, "task" in plan.recipe.stages)


def train_here(plan: Plan, on_epoch: OnEpoch | None = None, progress: Progress = no_progress) -> Run:
    """Train and evaluate in this process."""
    check_plan(plan)
    with holding_folder(plan):
        work(plan, WorkerGroup(), feed_here, progress, on_epoch)
    return plan.run


def work(
    plan: Plan, workers: WorkerGroup, feed: Feed, progress: Progress, on_epoch: OnEpoch | None = None
) -> None:
    """One worker's part of a run that has been set up."""
    run, recipe = plan.run, plan.recipe
    context = RunContext(recipe, plan.store.manifest, plan.store, workers, progress)

    def after_epoch(name: str, metrics: dict[str, float]) -> None:
        write_board(run, name)
        if on_epoch:
            on_epoch(name, metrics)

    with _memory_advice():
        for kind in map(resolve_name, recipe.spec.pretraining) if "task" in recipe.stages else ():
            if not run.weights(kind.name).exists():
                torch.manual_seed(recipe.seed)
                run_stage(kind(context, context.samples.split("train")), run, feed, after_epoch)
        for refit in (False, True)[: 1 + recipe.refit]:
            for name in recipe.parts:
                if not run.weights(name, refit).exists():
                    kept = (row["epoch"] for row in run.history(name) if row.get("kept"))
                    epochs = next(kept, 0) if refit else None
                    stage = build_stage(name, plan, context, refit)
                    run_stage(
                        stage, run, feed_here if name in (HEAD, "selector") else feed, after_epoch, epochs
                    )
        if not run.is_evaluated():
            evaluate_into(run.location, run, context, context.samples.final_split)


def build_stage(name: str, plan: Plan, context: RunContext, refit: bool = False) -> Stage:
    recipe, samples = context.recipe, context.samples
    rows = (
        np.union1d(samples.split("train"), samples.split("validation")) if refit else samples.split("train")
    )
    torch.manual_seed(recipe.seed)
    if name == "task":
        network = context.models.new_network(pretrained=True)
        for kind in map(resolve_name, recipe.spec.pretraining):
            network.load_state_dict(load_tensors(plan.run.weights(kind.name)), strict=False)
        return TaskStage(context, rows, network)
    fixed = context.models.load(plan.run, "fixed", refit)
    if name == HEAD:
        held, plain = _cached(context, fixed.network, samples, rows, [None])
        return HeadStage(context, rows, fixed.network, plain, held)
    model = Model(fixed.network, fixed.selector or context.models.new_selector(fixed.network))
    rule = _rule_class(context.task)(context.task, model.policy, _reward(context.task, plan), recipe)
    if name == "joint":
        start = plain_features(model.network, samples, samples.split("validation"), context.device, recipe)
        return JointStage(context, rows, model, rule, start)
    held, *copies = _cached(context, model.network, samples.for_selector(), rows, copy_seeds(recipe))
    return SelectorStage(context, rows, model, rule, copies, held)


def _cached(
    context: RunContext,
    network: TaskNetwork,
    samples: Samples,
    rows: np.ndarray,
    seeds: Sequence[Seed | None],
) -> list[FeatureCache]:
    """The features of the validation split, and then those of `rows` with each seed."""
    key = network_key(network, context.recipe) + "-selector" * (samples is not context.samples)
    parts = [(samples.split("validation"), None), *((rows, seed) for seed in seeds)]
    encoder = partial(Encoder, network, samples, context.device)
    caches = [FeatureCache(encoder(seed), part, key, context.recipe.cache_gb) for part, seed in parts]
    with context.progress("Caching features", sum(cache.block_count for cache in caches)) as advance:
        for cache in caches:
            cache.fill(advance)
    return caches


def _rule_class(task: Task) -> RuleClass:
    if (name := task.recipe.learning) not in (rules := task.learning_rules()):
        raise InputError(f"learning={name}: this task has no such learning rule. {suggestion(name, rules)}")
    return rules[name]


def _reward(task: Task, plan: Plan) -> Reward:
    if own := plan.recipe.own("reward"):
        return cast(Reward, own() if inspect.isclass(own) else own)
    rewards, name = rewards_of(task), plan.recipe.reward
    if name not in rewards:
        raise InputError(f"reward={name}: this task has no such reward. {suggestion(name, rewards)}")
    return rewards[name]


OUT_OF_MEMORY = "Training ran out of memory. Lower `batch`, or `train_views` or `episodes`, in a new --out"


@contextmanager
def _memory_advice() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Torch has an error class for a GPU's memory, but only these words for the CPU's.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise WorkError(OUT_OF_MEMORY) from None
        raise
