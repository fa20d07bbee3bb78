"""The user's own policies: functions from a state to cameras, or classes that may first be fitted."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewview.config.user_code import UserCode
from fewview.evaluation.scoring import SampleBlock, Scorer
from fewview.modeling.network import Tensors
from fewview.runs.cache import plain_features
from fewview.runs.features import blocks, rows_at_once
from fewview.selection.rollout import STOP, Policy, State
from fewview.tasks.base import Task
from fewview_base.errors import InputError, code_failure

BUILT_IN = {"all", "random", "selector", "adaptive", "validation_best", "dataset_oracle", "instance_oracle"}
BUILT_IN |= {"see", "voxel", "max_fov"}


def policy_code(task: Task) -> dict[str, UserCode]:
    """By the name of its row. A stored run's own copies are left out, since they are never run unasked."""
    found: dict[str, UserCode] = {}
    for key, code in task.recipe.code():
        if key == "policies":
            if code.name in {*BUILT_IN, *found}:
                raise InputError(f"policies: there is already a policy called {code.name}; rename yours")
            if any(
                each.file_name == code.file_name and each.source != code.source for each in found.values()
            ):
                raise InputError(f"policies: two different files are called {code.file_name}; rename one")
            if not task.manifest.ordered:
                raise InputError("policies: the views of an unordered store have no cameras to choose")
            code.load()
            found[code.name] = code
    return found


def own_policies(scorer: Scorer) -> dict[str, Policy]:
    """Ready to play on the scorer's network, and fitted on the training split of its store."""
    policies: dict[str, Policy] = {}
    for name, code in policy_code(scorer.task).items():
        torch.manual_seed(scorer.task.recipe.seed)
        try:
            policy = own() if inspect.isclass(own := code.load()) else own
            if hasattr(policy, "fit"):
                policy.fit(scorer.network, TrainingBatches(scorer))
        except Exception as error:
            raise InputError(f"The policy {name} failed: {code_failure(error)}") from None
        policies[name] = CheckedPolicy(name, policy)
    return policies


class TrainingBatches:
    """The training split as pairs of a state that has seen every camera, and the targets."""

    def __init__(self, scorer: Scorer) -> None:
        self.task, self.rows = scorer.task, scorer.samples.split("train")
        self.cache = plain_features(
            scorer.network, scorer.samples, self.rows, scorer.device, self.task.recipe
        )

    def __iter__(self) -> Iterator[tuple[State, Tensors]]:
        count = self.task.manifest.camera_count
        for part in blocks(len(self.rows), rows_at_once(self.cache.network, count)):
            block = SampleBlock(self.task, self.cache, self.rows[part])
            cameras = torch.arange(count).to(block.rows).expand(len(block.rows), -1)
            state = State(block.rows, block.available, cameras, block.available, block.held.all.float())
            yield state, block.targets


@dataclass(frozen=True)
class CheckedPolicy:
    """Refuses a camera that was seen or is shut off, which would give a score that no system can have."""

    name: str
    policy: Any

    def __call__(self, state: State) -> Tensor:
        remaining = state.remaining
        try:
            choice = torch.as_tensor(self.policy(state), device=remaining.device)
        except Exception as error:
            raise InputError(f"The policy {self.name} failed: {code_failure(error)}") from None
        if choice.shape != state.rows.shape or choice.is_floating_point():
            raise InputError(f"The policy {self.name} must give one camera number for each episode")
        choice = choice.long().masked_fill(~remaining.any(dim=1), STOP)
        named = choice[:, None] == torch.arange(remaining.shape[1], device=remaining.device)
        if not ((named & remaining).any(dim=1) | (choice == STOP)).all():
            raise InputError(
                f"The policy {self.name} took a camera that is not in `state.remaining`: it has been seen, "
                "is shut off or has no image"
            )
        return choice
