"""Where a network runs, and in which precision."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus(gpus: float) -> AbstractContextManager[Any]:
    """Hide the GPUs from work that asked for none, which Ray does not do."""
    return patch.dict(os.environ, {} if gpus else {VISIBLE: ""})


@dataclass(frozen=True)
class Device:
    where: torch.device
    dtype: torch.dtype

    @classmethod
    def best(cls, precision: str = "auto") -> "Device":
        """This process's GPU if it has one. bfloat16 only in hardware: emulated, it is slower."""
        if os.environ.get(VISIBLE) != "" and torch.cuda.is_available():
            where = torch.device("cuda", torch.cuda.current_device())
            half = (
                torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
            )
        else:
            where = torch.device("cpu")
            half = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        return cls(where, half if precision == "auto" else torch.float32)

    def __str__(self) -> str:
        threads = torch.get_num_threads()
        cpu = f"{threads} CPU thread{'s' * (threads > 1)}"
        where = torch.cuda.get_device_name(self.where) if self.where.type == "cuda" else cpu
        return f"{where}, {str(self.dtype).removeprefix('torch.')}"

    def autocast(self) -> AbstractContextManager[Any]:
        mixed = self.dtype != torch.float32
        # Some versions of torch reuse a weight's cast from a call under `no_grad`, which freezes that weight.
        return torch.autocast(self.where.type, self.dtype if mixed else None, mixed, cache_enabled=False)

    def tensor(self, array: np.ndarray) -> Tensor:
        # Arrays from Ray's object store and from the feature cache are read-only, which torch cannot express.
        return torch.from_numpy(np.require(array, requirements="W")).to(self.where, non_blocking=True)

    def tensors(self, arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
        return {name: self.tensor(array) for name, array in arrays.items()}

    def place(self, module: torch.nn.Module) -> None:
        module.to(self.where, memory_format=torch.channels_last)  # type: ignore[call-overload]


CPU = Device(torch.device("cpu"), torch.float32)
