"""The task's loss on groups of a sample's views, so that one network answers well from few views and many."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fewview.modeling.network import TaskNetwork, Tensors
from fewview.tasks.base import Task


def grouped_loss(
    task: Task,
    network: TaskNetwork,
    views: tuple[Tensor, Tensor, Tensor],
    targets: Tensors,
    sizes: Sequence[int],
    distil: bool = False,
) -> Tensor:
    """[B] the mean of the loss on all the views and on neighbouring groups of each smaller size.

    `views` are features [B, V, *F], their cameras [B, V] and a mask [B, V]. With `distil`, the answer from
    all the views teaches the groups too.
    """
    features, cameras, mask = views
    embedded, count = network.embed(features, cameras), mask.shape[1]
    output = network.answer_embedded(embedded, cameras, mask)
    losses = [task.loss(output, targets)]
    if distil:
        targets = task.distilled(output.detach(), targets)
    for size in (size for size in sizes if size < count):
        groups = count // size
        parts = [
            part[:, : groups * size].reshape(-1, size, *part.shape[2:]) for part in (embedded, cameras, mask)
        ]
        there = parts[2].any(dim=1)
        output = network.answer_embedded(parts[0], parts[1], parts[2] | ~there[:, None])
        loss = task.loss(output, {name: each.repeat_interleave(groups, 0) for name, each in targets.items()})
        losses.append((loss * there).view(-1, groups).sum(dim=1) / there.view(-1, groups).sum(dim=1))
    return torch.stack(losses).mean(dim=0)
