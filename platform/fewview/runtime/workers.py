"""The workers that share a run. A lone process is a group of one."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from torch import distributed, nn

Value = TypeVar("Value")


@dataclass(frozen=True)
class WorkerGroup:
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """The leader alone writes to the run."""
        return self.rank == 0

    def share(self, rows: np.ndarray) -> np.ndarray:
        """This worker's part. The parts, joined in rank order, are `rows`: none dropped and none repeated."""
        return np.array_split(rows, self.size)[self.rank]

    def gather(self, value: Value) -> list[Value]:
        """Every worker's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def wait(self) -> None:
        self.gather(None)

    def parallel(self, step: nn.Module) -> nn.Module:
        """`step` with its gradients averaged over the workers."""
        if self.size == 1:
            return step
        return nn.parallel.DistributedDataParallel(step, find_unused_parameters=True, broadcast_buffers=False)

    def align_buffers(self, module: nn.Module) -> None:
        """Give every worker the leader's batch statistics, so that all of them score the network it saves."""
        if self.size > 1:
            for buffer in module.buffers():
                distributed.broadcast(buffer, src=0)
