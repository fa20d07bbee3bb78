"""How many GPUs a worker gets. Ray counts every card, also those that torch cannot use."""

import sys

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from fewview_base.errors import InputError


def gpus_each(asked: float | None) -> float:
    """By default one, where the cluster has any that torch can use. Call it inside `ray_session`."""
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("GPU")]
    if asked == 0 or not nodes:
        return asked or 0.0
    unusable = [
        node["NodeManagerHostname"] for node, usable in zip(nodes, _usable(nodes), strict=True) if not usable
    ]
    if not unusable:
        return asked or 1.0
    cause = f"torch cannot use the GPU that Ray counts on {', '.join(unusable[:3])}"
    if asked or len(unusable) < len(nodes):  # Ray could place a worker on any of them.
        raise InputError(f"{cause}. `fewview doctor` there says why; or ask for 0 GPUs")
    print(f"note: {cause}, so the CPUs are used", file=sys.stderr)
    return 0.0


def _usable(nodes: list[dict[str, str]]) -> list[bool]:
    """The question reserves nothing, so that it does not wait for GPUs that are busy."""
    ask = ray.remote(num_cpus=0, max_calls=1)(_torch_has_gpu)
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], False) for node in nodes]
    return list(ray.get([ask.options(scheduling_strategy=place).remote() for place in places]))


def _torch_has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()
