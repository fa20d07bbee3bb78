"""Weights and checkpoints as safetensors, which hold no code, with a checksum against damage."""

import zlib
from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor

from fewview_base.errors import InputError
from fewview_data.files.location import Location

CHECKSUM = "checksum"


def _checksum(tensors: Mapping[str, Tensor]) -> int:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return total


def save_tensors(file: Location, tensors: Mapping[str, Tensor]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    file.write_bytes(safetensors.torch.save(plain | {CHECKSUM: torch.tensor(_checksum(plain))}))


def load_tensors(file: Location) -> dict[str, Tensor]:
    damaged = InputError(f"{file} is damaged. Delete it, and run the training again to redo that stage")
    try:
        tensors = safetensors.torch.load(file.read_bytes())
    except safetensors.SafetensorError:
        raise damaged from None
    if int(tensors.pop(CHECKSUM, -1)) != _checksum(tensors):
        raise damaged
    return tensors


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    start = f"{prefix}."
    return {name.removeprefix(start): tensor for name, tensor in tensors.items() if name.startswith(start)}
