"""The networks of super-resolution, after ESRGAN (Wang et al., 2018). Images are [M, 3, H, W] from 0 to 1."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.config.transmit import SCALE

RESIDUAL = 0.2
SLOPE = 0.2


def _convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1)


def to_floats(images: Tensor) -> Tensor:
    """From uint8 [M, H, W, 3]."""
    return images.permute(0, 3, 1, 2) / 255


class DenseBlock(nn.Module):
    """Five convolutions, each of which sees the input and all earlier outputs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        growth = width // 2
        self.layers = nn.ModuleList(_convolution(width + depth * growth, growth) for depth in range(4))
        self.merge = _convolution(width + 4 * growth, width)

    def forward(self, features: Tensor) -> Tensor:
        seen = features
        for layer in self.layers:
            seen = torch.cat([seen, functional.leaky_relu(layer(seen), SLOPE)], dim=1)
        return features.add(self.merge(seen), alpha=RESIDUAL)


class ResidualInResidual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(*(DenseBlock(width) for _ in range(3)))

    def forward(self, features: Tensor) -> Tensor:
        return features.add(self.blocks(features), alpha=RESIDUAL)


class Generator(nn.Module):
    """Learns what bicubic interpolation misses.

    ESRGAN convolves again at the large size, which would cost a CPU more than all the blocks. Here the last
    layer gives the sixteen pixels of each small one.
    """

    def __init__(self, blocks: int, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, width, 3, padding=1, padding_mode="replicate")
        self.trunk = nn.Sequential(
            *(ResidualInResidual(width) for _ in range(blocks)), _convolution(width, width)
        )
        self.widen = _convolution(width, 2 * width)
        self.last = nn.Conv2d(2 * width, 3 * SCALE**2, 1)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, small: Tensor) -> Tensor:
        features = self.first(4 * small - 2)
        features = functional.leaky_relu(self.widen(features + self.trunk(features)), SLOPE)
        detail = functional.pixel_shuffle(self.last(features), SCALE)
        return functional.interpolate(small, scale_factor=SCALE, mode="bicubic") + detail.float() / 4

    @torch.no_grad()
    def enlarge(self, small: Tensor) -> Tensor:
        """uint8 [M, H, W, 3] to uint8 [M, 4H, 4W, 3]."""
        large = self(to_floats(small)).mul_(255).round_().clamp_(0, 255)
        return large.permute(0, 2, 3, 1).to(torch.uint8).contiguous()


def discriminator(width: int) -> nn.Module:
    """Images to how real each of their patches looks."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, width), (width, 2 * width), (2 * width, 2 * width)):
        layers += [_convolution(inputs, outputs, stride=2), nn.LeakyReLU(SLOPE)]
    return nn.Sequential(*layers, _convolution(2 * width, 1))


def relativistic_loss(higher: Tensor, lower: Tensor) -> Tensor:
    """Small where each of the first verdicts is above the mean of the second, and the other way round."""
    higher, lower = higher.float(), lower.float()
    return (
        functional.softplus(lower.mean() - higher) + functional.softplus(lower - higher.mean())
    ).mean() / 2
