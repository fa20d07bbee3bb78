"""Building a recipe's networks and running them once, so that a wrong part is named before a run begins."""

import numpy as np
import torch

from fewview.runs.models import Model, ModelLoader
from fewview.runtime.device import CPU
from fewview.selection.rollout import State
from fewview.tasks.base import Task
from fewview.tasks.inputs import stack_views
from fewview_base.errors import InputError, WorkError, code_failure

_checked: set[tuple[object, ...]] = set()
"""The trials of a sweep mostly have the same networks."""


def check_networks(task: Task, selects: bool, trains_task: bool) -> None:
    recipe, manifest = task.recipe, task.manifest
    # Published weights are left to the workers, which may be the only ones that can download them.
    from_file = trains_task and bool(recipe.weights)
    identity = recipe.identity("selector")
    parts = from_file and identity["weights"], selects and identity["selector"]
    if (key := (recipe.stage_key("network"), *parts, manifest.size, manifest.camera_count)) in _checked:
        return
    loader = ModelLoader(task, CPU)
    try:
        with torch.no_grad(), torch.random.fork_rng([]):
            network = loader.new_network(pretrained=from_file).eval()
            _run(task, Model(network, loader.new_selector(network).eval() if selects else None))
    except (InputError, WorkError):
        raise
    except Exception as error:  # The user's own parts, and timm's many models, may raise anything.
        height, width = manifest.size
        raise InputError(
            f"The recipe's networks cannot run on views of {height}×{width}: {code_failure(error)}"
        ) from None
    _checked.add(key)


def _run(task: Task, model: Model) -> None:
    count, cameras = task.manifest.camera_count, torch.zeros(1, 1, dtype=torch.int64)
    views = CPU.tensors(stack_views([task.inputs.view(np.zeros(task.manifest.size, np.uint8), 0)]))
    features = model.network.encode(views, cameras[0])[None]
    state = State(cameras[0], torch.ones(1, count, dtype=torch.bool), cameras, cameras == 0, features)
    model.network.answer(state.features, state.cameras, state.mask)
    if model.selector and model.policy.values(state).shape != (1, count):
        raise InputError(f"selector={task.recipe.selector} must give a value for each camera, [B, {count}]")
