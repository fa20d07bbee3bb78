"""A run's networks: the task network with its selector, fixed or trained jointly."""

from dataclasses import dataclass
from typing import Literal

from torch import nn

from fewview.config.common import HEAD
from fewview.modeling.network import TaskNetwork
from fewview.modeling.selectors import SelectorClass
from fewview.runs.run import Run
from fewview.runtime.device import Device
from fewview.runtime.tensor_files import load_tensors, under
from fewview.selection.policies import Greedy
from fewview.tasks.base import Task
from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion
from fewview_data.files.location import Location

NetworkName = Literal["fixed", "joint"]


@dataclass(frozen=True)
class Model:
    network: TaskNetwork
    selector: nn.Module | None

    @property
    def policy(self) -> Greedy:
        assert self.selector is not None
        return Greedy(self.selector, self.network)


def selector_class(task: Task) -> SelectorClass:
    if own := task.recipe.own("selector"):
        return own
    if (name := task.recipe.selector) not in (selectors := task.selectors()):
        raise InputError(f"selector={name}: there is no such selector. {suggestion(name, selectors)}")
    return selectors[name]


def networks_in(run: Run) -> list[NetworkName]:
    """The networks that the run has finished. A run with none is refused."""
    if run.is_evaluated() and not run.is_finished():
        raise InputError(
            f"{run.location} lacks the weights of a stage: run its `fewview train` command again"
        )
    stages: dict[NetworkName, str] = {"fixed": "task", "joint": "joint"}
    if not (networks := [name for name, stage in stages.items() if run.weights(stage).exists()]):
        raise InputError(f"{run.location} has no finished stage yet")
    return networks


@dataclass(frozen=True)
class ModelLoader:
    """Builds networks for a task, and loads them from a run."""

    task: Task
    device: Device

    def new_network(self, pretrained: bool) -> TaskNetwork:
        network = self.task.build_network(pretrained)
        self.device.place(network)
        return network

    def new_selector(self, network: TaskNetwork) -> nn.Module:
        build = selector_class(self.task)
        selector = build(self.task.manifest.camera_count, network.observation_shape)
        self.device.place(selector)
        return selector

    def load(self, run: Run, name: NetworkName, refit: bool = False) -> Model:
        """The fixed model has no selector until that stage is done."""
        network = self.new_network(pretrained=False)
        _restore(run.weights("task" if name == "fixed" else "joint", refit), "network", network)
        if name == "fixed" and (head := run.weights(HEAD, refit)).exists():
            _restore(head, HEAD, nn.ModuleList(network.head_modules()))
        file = run.weights("selector" if name == "fixed" else "joint", refit)
        if not file.exists():
            return Model(network, None)
        selector = self.new_selector(network)
        _restore(file, "selector", selector)
        return Model(network, selector)


def _restore(file: Location, part: str, module: nn.Module) -> None:
    try:
        module.load_state_dict(under(part, load_tensors(file)))
    except RuntimeError:
        raise InputError(f"{file} does not fit the {part} that the recipe describes") from None
    module.eval()
