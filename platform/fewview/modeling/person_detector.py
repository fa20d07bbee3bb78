"""The pretrained detector behind `fewview label`. Run as a module, it fills the download cache."""

import functools
import hashlib
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torchvision.ops import box_convert, nms

from fewview.runtime.device import Device
from fewview_base.errors import InputError, WorkError

MODEL = "facebook/detr-resnet-50"
FILES = ("config.json", "model.safetensors")
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LEAST_SCORE = 0.3
SAME_PERSON_IOU = 0.7
VERSION = "1"  # raise it when the same image would give other boxes
CPU_PIXELS, GPU_PIXELS = 270_000, 800 * 1333  # the second is the largest size that DETR was trained on


def most_pixels() -> int:
    return GPU_PIXELS if Device.best().where.type == "cuda" else CPU_PIXELS


def model_folder(weights: str | None = None) -> Path:
    """The user's own folder, or the one in the download cache. The network is used only to fill that."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if weights:
        if lacking := [name for name in FILES if not Path(weights, name).is_file()]:
            raise InputError(f"--weights {weights}: the folder must hold {' and '.join(lacking)} of {MODEL}")
        return Path(weights).resolve()
    try:
        paths = [try_to_load_from_cache(MODEL, name) or hf_hub_download(MODEL, name) for name in FILES]
    except OSError:
        raise WorkError(
            f"The person detector could not be downloaded. Fetch {' and '.join(FILES)} from "
            f"https://huggingface.co/{MODEL} elsewhere, and give --weights FOLDER."
        ) from None
    return Path(str(paths[0])).parent


def version(folder: Path) -> str:
    """Changes with the user's own model."""
    with (folder / FILES[1]).open("rb") as file:
        return f"{VERSION}-{hashlib.file_digest(file, 'sha256').hexdigest()}"


def detect_people(weights: str | None, image: np.ndarray) -> np.ndarray:
    """Rows of xmin, ymin, xmax, ymax and score for an RGB image [H, W, 3]. A process loads the model once."""
    return _loaded(weights)(image)


class PersonDetector:
    def __init__(self, folder: Path, device: Device) -> None:
        from transformers import DetrForObjectDetection, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            # With kernels, transformers would download code and run it.
            self.model: Any = DetrForObjectDetection.from_pretrained(
                folder, use_kernels=False, use_safetensors=True, local_files_only=True
            )
            self.person = self.model.config.label2id["person"]
        except Exception as error:  # a loader of other people's files raises anything
            raise WorkError(f"{folder} holds no DETR that knows the class 'person': {error}") from None
        self.device = device
        _fold_normalisation(self.model.model.backbone.requires_grad_(False))
        device.place(self.model.eval())
        for module in self.model.model.modules():
            if isinstance(module, nn.Conv2d | nn.Linear):
                module.to(device.dtype)

    @torch.inference_mode()
    def __call__(self, image: np.ndarray) -> np.ndarray:
        pixels = ((image / np.float32(255) - IMAGENET_MEAN) / IMAGENET_DEVIATION).astype(np.float32)
        with self.device.autocast():
            queries = self.model.model(self.device.tensor(pixels)[None].permute(0, 3, 1, 2))[0][0]
        # The heads stay in float32: bfloat16 would round a box to 1/256 of the image.
        scores = self.model.class_labels_classifier(queries.float()).softmax(-1)[:, self.person]
        boxes = box_convert(self.model.bbox_predictor(queries.float()).sigmoid(), "cxcywh", "xyxy")
        kept = nms(boxes, scores, SAME_PERSON_IOU)
        kept = kept[scores[kept] >= LEAST_SCORE]
        height, width = image.shape[:2]
        corners = boxes[kept].cpu().numpy() * (width, height, width, height) - 0.5
        return np.column_stack([corners, scores[kept].cpu().numpy()])


@functools.lru_cache(maxsize=1)
def _loaded(weights: str | None) -> PersonDetector:
    return PersonDetector(model_folder(weights), Device.best())


def _fold_normalisation(backbone: nn.Module) -> None:
    """DETR's frozen batch normalisation costs nearly as much as the convolutions, which can absorb it."""
    from transformers.models.detr.modeling_detr import DetrFrozenBatchNorm2d

    for parent in list(backbone.modules()):
        for (_, convolution), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, DetrFrozenBatchNorm2d):
                convolution.weight, convolution.bias = nn.utils.fuse_conv_bn_weights(
                    convolution.weight,
                    None,
                    norm.running_mean,
                    norm.running_var,
                    1e-5,
                    norm.weight,
                    norm.bias,
                )
                setattr(parent, name, nn.Identity())


if __name__ == "__main__":
    model_folder()
