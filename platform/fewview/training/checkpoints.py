"""A stage's train state, saved so that it goes on exactly as if it had not been stopped."""

import json
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from fewview.evaluation.statistics import Estimate
from fewview.runtime.tensor_files import load_tensors, prefixed, save_tensors, under
from fewview_data.files.location import Location

VALIDATIONS = ("starting_validation", "validation")


@dataclass
class TrainState:
    stage: nn.Module
    optimiser: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    history: list[dict[str, Any]] = field(default_factory=list)
    """One row for each finished epoch."""
    kept: dict[str, Tensor] = field(default_factory=dict)
    """The weights chosen so far."""
    start: float | None = None
    """The validation score of the weights that the stage began with, where those are a candidate."""

    def keep_start(self, validation: Estimate) -> None:
        self.start = validation.score
        self.keep()

    def keep_unless_worse(self, validation: Estimate) -> None:
        """Later weights win unless earlier ones led by more than a standard error.

        On a small validation split, the highest score is mostly luck, and it would pick half-trained weights.
        """
        self.history[-1]["validation"] = validation.score
        if self.start is not None:
            self.history[-1]["starting_validation"] = self.start
        best = max(row.get(key, -torch.inf) for row in self.history for key in VALIDATIONS)
        if validation.score >= best - validation.error:
            self.keep()

    def keep(self) -> None:
        for row in self.history:
            row["kept"] = row is self.history[-1]
        self.kept = {name: tensor.to("cpu", copy=True) for name, tensor in self.stage.state_dict().items()}

    def save(self, file: Location) -> None:
        notes = json.dumps({"history": self.history, "scaler": self.scaler.state_dict(), "start": self.start})
        tensors = prefixed("now", self.stage.state_dict()) | prefixed("kept", self.kept)
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= prefixed(f"optimiser.{index}", moments)
        save_tensors(file, tensors | {"notes": torch.tensor(list(notes.encode()), dtype=torch.uint8)})

    def load(self, file: Location) -> None:
        tensors = load_tensors(file)
        notes = json.loads(tensors["notes"].numpy().tobytes())
        self.history, self.kept = notes["history"], under("kept", tensors)
        self.start = notes.get("start")
        self.stage.load_state_dict(under("now", tensors))
        if notes["scaler"]:
            self.scaler.load_state_dict(notes["scaler"])
        parameters = [part for group in self.optimiser.param_groups for part in group["params"]]
        state = self.optimiser.state_dict()
        for index, parameter in enumerate(parameters):
            if moments := under(f"optimiser.{index}", tensors):
                # The fused optimiser takes a moment to lie in memory as its parameter does.
                state["state"][index] = {
                    name: torch.empty_like(parameter).copy_(value) if value.dim() else value
                    for name, value in moments.items()
                }
        self.optimiser.load_state_dict(state)
