"""The fastest form of a model on this device: folded for torch, or with its backbone compiled by OpenVINO."""

import sys
import warnings
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewview.modeling.folding import for_inference
from fewview.modeling.network import TaskNetwork
from fewview.runs.models import Model
from fewview.runtime.device import Device
from fewview.tasks.base import Task
from fewview_base.errors import InputError, WorkError
from fewview_base.typed_files import suggestion

BACKENDS = ("auto", "torch", "openvino")


def for_prediction(model: Model, task: Task, device: Device, backend: str = "auto") -> Model:
    """`auto` is OpenVINO where it is installed, the device is a CPU and the backbone converts."""
    if backend not in BACKENDS:
        raise InputError(f"There is no back end {backend!r}. {suggestion(backend, BACKENDS)}")
    possible = device.where.type == "cpu" and find_spec("openvino") is not None
    if backend == "openvino" and not possible:
        raise InputError("The openvino back end needs a machine without a GPU, and `pip install openvino`")
    if possible and backend != "torch":
        network = for_inference(model.network, torch.float32)
        image = task.inputs.view(np.zeros(task.manifest.size, np.uint8), 0)["images"]
        try:
            network.backbone, network.normalise = OpenVinoBackbone(network, image, device), nn.Identity()
            return Model(network, model.selector)
        except Exception as error:  # OpenVINO's converter raises errors of many classes.
            if backend == "openvino":
                cause = str(error).strip().splitlines()[-1]
                raise WorkError(
                    f"OpenVINO cannot run this backbone ({cause}); use the torch back end"
                ) from None
    return Model(for_inference(model.network, device.dtype), model.selector)


def import_openvino() -> Any:
    """Left alone it reports each import to an analytics service. Without that package it reports nothing."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class ChannelsLast(nn.Module):
    """From uint8 images to the backbone's outputs, with channels as the last axis as they lie in memory."""

    def __init__(self, network: TaskNetwork) -> None:
        super().__init__()
        self.normalise, self.backbone = network.normalise, network.backbone

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs = self.backbone(self.normalise(images))
        return (
            (outputs,) if isinstance(outputs, Tensor) else tuple(each.permute(0, 2, 3, 1) for each in outputs)
        )


class OpenVinoBackbone(nn.Module):
    """Stands in for `normalise` and `backbone` together, on images like this one."""

    def __init__(self, network: TaskNetwork, image: np.ndarray, device: Device) -> None:
        super().__init__()
        openvino, self.dtype = import_openvino(), device.dtype
        with warnings.catch_warnings(action="ignore"):  # The tracer warns of shapes that never change.
            graph = openvino.convert_model(
                ChannelsLast(network).eval(),
                example_input=torch.from_numpy(image[None]),
                input=([-1, *image.shape], openvino.Type.u8),
            )
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if device.dtype == torch.bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # Otherwise all workers on a node would use its first cores.
        }
        self.request = openvino.Core().compile_model(graph, "CPU", settings).create_infer_request()

    def forward(self, images: Tensor) -> Tensor | list[Tensor]:
        results = self.request.infer([images.numpy()], share_inputs=True, share_outputs=True).to_tuple()
        outputs = [torch.from_numpy(each).to(self.dtype, copy=True) for each in results]
        return outputs[0] if outputs[0].dim() == 2 else [each.permute(0, 3, 1, 2) for each in outputs]
