"""Detection as a Task: what is scored, rewarded, written and drawn."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fewview.config.learning import learns_cell_by_cell
from fewview.config.recipe import Recipe
from fewview.modeling.network import TaskNetwork, Tensors
from fewview.modeling.selectors import SelectorClass
from fewview.selection.depth import DepthSensor
from fewview.selection.learning import RuleClass
from fewview.selection.rollout import Policy
from fewview.tasks.base import Drawing, Example, Prediction, Task
from fewview.tasks.detect.cell_learning import CellRegression, cell_selector
from fewview.tasks.detect.columns import Columns
from fewview.tasks.detect.crowding import CrowdedSamples
from fewview.tasks.detect.cylinders import simulated_depth
from fewview.tasks.detect.drawing import draw_frame
from fewview.tasks.detect.heat_maps import find_peaks
from fewview.tasks.detect.inputs import FrameInputs
from fewview.tasks.detect.losses import cell_losses, peak_loss
from fewview.tasks.detect.max_fov import MaxFov
from fewview.tasks.detect.mvdet import MVDet, MVDeTr
from fewview.tasks.inputs import Samples
from fewview_data.rigs.field_text import format_positions
from fewview_data.rigs.labels import positions
from fewview_data.rigs.rig import Person, Rig
from fewview_data.rigs.scores import MATCH_METRES, Counts, count_frame
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest

NETWORKS: dict[str, Callable[..., TaskNetwork]] = {"columns": Columns, "mvdet": MVDet, "mvdetr": MVDeTr}
THRESHOLDS = tuple(step / 20 for step in range(2, 15))


class Detection(Task):
    metric = "moda"
    count_names = Counts._fields
    inputs: FrameInputs

    def __init__(self, recipe: Recipe, manifest: Manifest) -> None:
        super().__init__(recipe, manifest)
        self.keys, self.rig = recipe.detect, Rig.of(manifest)
        self.inputs = FrameInputs(self.keys, self.rig)
        self.grid = self.inputs.grid
        self.thresholds = (self.keys.threshold,) if self.keys.threshold else THRESHOLDS
        self.predicts_gain = learns_cell_by_cell(recipe)

    def build_network(self, pretrained: bool) -> TaskNetwork:
        return NETWORKS[self.keys.network](self.recipe, self.rig.cameras, self.grid, pretrained)

    def loss(self, output: Tensor, targets: Tensors) -> Tensor:
        return peak_loss(output, targets["maps"])

    def rewards(self) -> dict[str, Callable[[Tensor, Tensors], Tensor]]:
        return {"task": self._frame_moda, "cell_loss": _cell_reward}

    def selectors(self) -> dict[str, SelectorClass]:
        return super().selectors() | {
            "cells": lambda _, shape: cell_selector(self.rig.cameras, self.grid, channels=shape[0])
        }

    def learning_rules(self) -> dict[str, RuleClass]:
        rules = super().learning_rules()
        if self.predicts_gain:
            rules["all_actions"] = lambda task, greedy, reward, recipe: CellRegression(greedy, recipe.views)
        return rules

    def _frame_moda(self, output: Tensor, targets: Tensors) -> Tensor:
        """From −1 to 1: an untrained network's flood of false alarms would swamp the Q-values."""
        counts = self._count(output, targets, [self.keys.reward_threshold], MATCH_METRES)[:, 0]
        return torch.from_numpy(self.score(counts) / 100).clamp(min=-1).to(output)

    def counts(self, output: Tensor, targets: Tensors) -> np.ndarray:
        return self._count(output, targets, self.thresholds, self.keys.suppression)

    def _count(
        self, output: Tensor, targets: Tensors, thresholds: Sequence[float], suppression: float
    ) -> np.ndarray:
        counts = np.zeros((len(output), len(thresholds), len(Counts._fields)))
        frames = zip(self._detect(output, min(thresholds), suppression), targets["people"].cpu(), strict=True)
        for index, ((found, scores), padded) in enumerate(frames):
            truth = padded[~padded[:, 0].isnan()].numpy()
            lengths = [int((scores >= threshold).sum()) for threshold in thresholds]
            by_length = {length: count_frame(truth, found[:length]) for length in set(lengths)}
            counts[index] = [by_length[length] for length in lengths]
        return counts

    def _detect(
        self, output: Tensor, threshold: float, suppression: float
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each frame, positions in metres and their falling scores."""
        peaks = [
            find_peaks(frame, threshold, suppression / self.grid.cell)
            for frame in output.detach().cpu().contiguous().numpy()
        ]
        return [(self.grid.to_metres(cells), scores) for cells, scores in peaks]

    def score(self, counts: np.ndarray) -> np.ndarray:
        return np.asarray(Counts(*np.moveaxis(counts, -1, 0)).moda)

    def details(self, counts: np.ndarray) -> dict[str, float]:
        return {name: float(getattr(Counts(*counts), name)) for name in ("modp", "precision", "recall")}

    def decode(self, output: Tensor, threshold: float) -> list[Prediction]:
        frames = [np.column_stack(frame) for frame in self._detect(output, threshold, self.keys.suppression)]
        return [
            {"people": [{"x": x, "y": y, "score": score} for x, y, score in frame.round(4).tolist()]}
            for frame in frames
        ]

    def in_words(self, prediction: Prediction) -> str:
        places = " ".join(f"({x:.2f}, {y:.2f})" for x, y in _found(prediction))
        return f"people at {places} m" if places else "nobody"

    def legend(self) -> dict[str, object]:
        return {
            "origin": self.grid.origin.tolist(),
            "cell": self.grid.cell,
            "suppression": self.keys.suppression,
        }

    def draw(self, example: Example) -> Drawing:
        return draw_frame(self.rig, self.grid, example, _found(example.prediction))

    def files(
        self, names: Sequence[str], predictions: Sequence[Prediction], annotations: Sequence[list[Person]]
    ) -> dict[str, bytes]:
        files = {"detections.txt": map(_found, predictions), "truth.txt": map(positions, annotations)}
        return {
            file: format_positions(
                dict(zip(map(int, names), map(self.rig.ground.to_field_units, frames), strict=True))
            ).encode()
            for file, frames in files.items()
        }

    def samples(self, store: Store) -> Samples:
        recipe = self.recipe
        # The cell selector trusts the calibration for what a camera sees, so its views are not cropped.
        whole = self.keys.model_copy(update={"zoom": 0, "shift": 0})
        for_selector = FrameInputs(whole, self.rig) if self.predicts_gain else None
        return CrowdedSamples(
            store, self.inputs, recipe.camera_numbers, recipe.augment, self.keys.crowding, for_selector
        )

    def depth_sensor(self, samples: Samples) -> DepthSensor:
        return simulated_depth(self.rig, samples.annotations)

    def baselines(self, samples: Samples) -> dict[str, Policy]:
        return {"max_fov": MaxFov(self.rig.cameras, self.grid)}


def _cell_reward(output: Tensor, targets: Tensors) -> Tensor:
    return -cell_losses(output, targets["maps"]).sum(dim=(1, 2))


def _found(prediction: Prediction) -> np.ndarray:
    return np.array([(person["x"], person["y"]) for person in prediction["people"]]).reshape(-1, 2)
