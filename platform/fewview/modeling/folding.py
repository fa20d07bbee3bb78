"""Batch normalisation with fixed statistics is a scale and a shift, which a convolution can absorb."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, fx, nn

from fewview.modeling.network import TaskNetwork

Network = TypeVar("Network", bound=TaskNetwork)


class FoldedConvolution(nn.Module):
    """Convolution and normalisation in one pass over the images. Gradients reach the parameters of both."""

    def __init__(self, convolution: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
        super().__init__()
        self.convolution, self.norm = convolution, norm

    def parts(self) -> tuple[Tensor, Tensor]:
        convolution, norm = self.convolution, self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        centre = norm.running_mean if convolution.bias is None else norm.running_mean - convolution.bias
        return convolution.weight * scale[:, None, None, None], norm.bias - centre * scale

    def forward(self, images: Tensor) -> Tensor:
        return self.convolution._conv_forward(images, *self.parts())


def folded(backbone: nn.Module) -> nn.Module:
    """A backbone that shares the parameters of this one and computes what it does in evaluation mode."""
    backbone.eval()
    if not any(type(module) is nn.BatchNorm2d for module in backbone.modules()):
        return backbone
    try:
        traced = fx.symbolic_trace(backbone)
    except (fx.proxy.TraceError, RuntimeError, TypeError):
        return backbone  # Its control flow depends on the input, so it runs as it is.
    modules = dict(traced.named_modules())

    def called(node: fx.Node) -> nn.Module | None:
        return modules[str(node.target)] if node.op == "call_module" else None

    for node in list(traced.graph.nodes):
        if type(norm := called(node)) is nn.BatchNorm2d and norm.affine and norm.track_running_stats:
            before = node.args[0]
            if type(convolution := called(before)) is nn.Conv2d and len(before.users) == 1:
                before.target = f"folded_{before.name}"
                traced.add_module(before.target, FoldedConvolution(convolution, norm))
                node.replace_all_uses_with(before)
                traced.graph.erase_node(node)
    traced.delete_all_unused_submodules()
    traced.recompile()
    return traced.eval()


def fused(backbone: nn.Module, dtype: torch.dtype) -> nn.Module:
    """A copy that only predicts, with the folding and the rounding of its weights done once."""
    backbone = folded(copy.deepcopy(backbone).requires_grad_(False))
    for name, module in list(backbone.named_children()):
        if isinstance(module, FoldedConvolution):
            weight, bias = (nn.Parameter(part.to(dtype), requires_grad=False) for part in module.parts())
            module.convolution.weight, module.convolution.bias = weight, bias
            setattr(backbone, name, module.convolution)
    return backbone


def for_inference(network: Network, dtype: torch.dtype) -> Network:
    return (
        copy.deepcopy(network, {id(network.backbone): fused(network.backbone, dtype)})
        .eval()
        .requires_grad_(False)
    )
