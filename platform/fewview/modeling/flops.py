"""Counting a network's arithmetic."""

from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode


def count_flops(work: Callable[[], object]) -> int:
    """Count convolutions and matrix products. A multiply-add is one FLOP everywhere in fewview."""
    # With gradients on, attention takes its plain path, which the counter can see into.
    with torch.enable_grad(), FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() // 2
