"""A run as three ONNX graphs, with what a program needs to use them and an example of one."""

import json
import logging
import os
import warnings
from importlib.resources import files
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn

from fewview.modeling.folding import for_inference
from fewview.modeling.network import TaskNetwork
from fewview.prediction.options import Options, choose
from fewview.prediction.predictor import load_model, open_task
from fewview.runs.models import Model
from fewview.runs.run import Run
from fewview.runtime.device import CPU
from fewview.selection.rollout import State
from fewview.tasks.base import Task
from fewview.tasks.inputs import stack_views
from fewview_base.errors import InputError, WorkError
from fewview_data.files.location import Location

DESCRIPTION = "model.json"


class EncoderGraph(nn.Module):
    """Whatever else the task puts in a view is the same for all of a camera's images, so it is built in."""

    def __init__(self, task: Task, network: TaskNetwork) -> None:
        super().__init__()
        blank, cameras = np.zeros(task.manifest.size, np.uint8), range(task.manifest.camera_count)
        self.network = network
        self.constants = CPU.tensors(stack_views([task.inputs.view(blank, camera) for camera in cameras]))
        self.image_shape = tuple(self.constants.pop("images").shape[1:])

    def forward(self, images: Tensor, cameras: Tensor) -> Tensor:
        views = {name: values[cameras] for name, values in self.constants.items()}
        return self.network.encode(views | {"images": images}, cameras)


class ViewsGraph(nn.Module):
    """The selector's values or the head's output, from the features of the views that were seen."""

    def __init__(self, model: Model, selects: bool) -> None:
        super().__init__()
        self.network, self.selector, self.model, self.selects = model.network, model.selector, model, selects

    def forward(self, features: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        if self.selects:
            return self.model.policy.values(State(cameras[:, 0], mask, cameras, mask, features))
        return self.network.answer(features, cameras, mask)


def export_run(run: Run, folder: Location, options: Options) -> list[str]:
    """Write the files, and give their names."""
    if not all(map(find_spec, ("onnx", "onnxscript"))):
        raise InputError("Exporting a run needs ONNX: run `pip install onnx onnxscript`")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # The exporter may load ONNX Runtime.
    task = open_task(run, options)
    kind, strategy = choose(run, task, options)
    folder.claim("export", run.identity)
    loaded = load_model(run, task, CPU, kind)
    model = Model(for_inference(loaded.network, CPU.dtype), loaded.selector)

    encoder, views = EncoderGraph(task, model.network), strategy.views or len(strategy.order)
    # An axis that is 1 in the example would stay 1.
    cameras = torch.zeros(2, max(views, 2), dtype=torch.int64)
    seen = {
        "features": torch.zeros(*cameras.shape, *model.network.feature_shape),
        "cameras": cameras,
        "mask": torch.ones_like(cameras, dtype=torch.bool),
    }
    images = torch.zeros(2, *encoder.image_shape, dtype=torch.uint8)
    shown = {"images": images, "cameras": torch.zeros(2).long()}
    written = {
        "encoder.onnx": onnx_graph(encoder, shown, "features", free_axes=1),
        "head.onnx": onnx_graph(ViewsGraph(model, False), seen, "output", free_axes=2),
    }
    if model.selector and strategy.views and strategy.fixed_choice is None:
        written["selector.onnx"] = onnx_graph(ViewsGraph(model, True), seen, "values", free_axes=2)
    description = {
        "run": run.identity,
        "network": kind,
        "cameras": task.manifest.camera_names,
        "ordered": task.manifest.ordered,
        "order": list(strategy.order),
        "fixed_choice": [list(cameras) for cameras in strategy.fixed_choice or ()],
        "views": views,
        "confidence": strategy.confidence,
        "stops_on_gain": task.predicts_gain,
        "threshold": strategy.threshold,
        "image_size": encoder.image_shape[:2],
    }
    written[DESCRIPTION] = json.dumps(description | task.legend(), indent=1).encode()
    written["example.py"] = (files("fewview.prediction") / "onnx_example.py").read_bytes()
    (folder / "selector.onnx").delete()  # An earlier export of this run may have had one.
    for name, content in written.items():
        (folder / name).write_bytes(content)
    return sorted(written)


def onnx_graph(module: nn.Module, inputs: dict[str, Tensor], output: str, free_axes: int) -> bytes:
    """The first `free_axes` axes of each input take any length, unless the network loops over them."""
    axes = dict.fromkeys(range(free_axes), torch.export.Dim.AUTO)
    quiet_before = logging.root.manager.disable
    logging.disable(logging.WARNING)  # The exporter warns of every operator library that it does not find.
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module.eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=[output],
                dynamic_shapes=[axes] * len(inputs),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise WorkError(f"The part of the network that gives `{output}` has no ONNX form: {cause}") from None
    finally:
        logging.disable(quiet_before)
    assert program is not None
    graph = program.model_proto
    if any(each.type.tensor_type.shape.dim[0].dim_value > 1 for each in graph.graph.input):
        # Code that takes `len` of the batch fixes its size. Then one sample is the size that serves.
        return onnx_graph(module, {name: values[:1] for name, values in inputs.items()}, output, free_axes)
    return bytes(graph.SerializeToString())
