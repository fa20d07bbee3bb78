"""Networks that give the value Q(s, a) of taking each camera next (the paper's section 4.2).

A selector is built as `Selector(cameras, shape)`, where `shape` is that of one view's observation. Its
`forward` takes observations [B, V, *shape], cameras [B, V] and a mask [B, V], and gives values [B, N].
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewview.modeling.aggregators import masked_max, masked_mean

WIDTH = 256
MAP_WIDTH = 64
PER_CAMERA_WIDTH = 128
SelectorClass = Callable[[int, tuple[int, ...]], nn.Module]


class NetworkSelector(nn.Module):
    """A selector that consults the task network, for example for its answer so far.

    Its `forward` takes that network, features [B, V, *F], cameras and a mask. It lets no gradient reach the
    network, and does not keep it as a part of its own.
    """


def observation_branch(shape: tuple[int, ...]) -> nn.Module:
    """A feature vector [B, D] or map [B, D, H, W] to a hidden vector [B, WIDTH]."""
    if len(shape) == 1:
        return nn.Sequential(
            nn.LayerNorm(shape[0]), nn.Linear(shape[0], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH)
        )
    layers: list[nn.Module] = []
    for channels in (shape[0], MAP_WIDTH, MAP_WIDTH):
        layers += [nn.Conv2d(channels, MAP_WIDTH, 3, stride=2, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(MAP_WIDTH, WIDTH))


class ValueHead(nn.Module):
    """Q as the state's value plus each camera's advantage.

    Samples differ far more than cameras do. The shared term takes up that difference, which would otherwise
    drown the ranking of the cameras.
    """

    def __init__(self, cameras: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.value = nn.Linear(WIDTH, 1)
        self.advantage = nn.Linear(WIDTH, cameras)
        for parameter in self.advantage.parameters():
            nn.init.zeros_(parameter)

    def forward(self, state: Tensor) -> Tensor:
        hidden = self.hidden(state)
        return self.value(hidden) + self.advantage(hidden)


class TwoBranch(nn.Module):
    """MVSelect: the summed embeddings of the cameras seen, plus the pooled observation."""

    def __init__(
        self, cameras: int, shape: tuple[int, ...], camera_branch: bool = True, feature_branch: bool = True
    ) -> None:
        super().__init__()
        self.embedding = nn.Embedding(cameras, WIDTH) if camera_branch else None
        self.observation = observation_branch(shape) if feature_branch else None
        self.head = ValueHead(cameras)

    def forward(self, observations: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        branches = []
        if self.embedding is not None:
            branches.append((self.embedding(cameras) * mask[..., None]).sum(dim=1))
        if self.observation is not None:
            branches.append(self.observation(masked_max(observations, mask)))
        return self.head(torch.stack(branches).sum(dim=0))


class Transformer(nn.Module):
    """Attention over one token a seen view: its observation plus its camera's embedding."""

    def __init__(self, cameras: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(cameras, WIDTH)
        self.observation = observation_branch(shape)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, WIDTH, dropout=0, batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = ValueHead(cameras)

    def forward(self, observations: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        tokens = self.observation(observations.flatten(0, 1)).unflatten(0, cameras.shape)
        tokens = self.encoder(tokens + self.embedding(cameras), src_key_padding_mask=~mask)
        return self.head((tokens * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True))


class PerCamera(nn.Module):
    """An output layer for each camera seen, since where to look next depends on where one has looked."""

    def __init__(self, cameras: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.observation = nn.Linear(shape[0], PER_CAMERA_WIDTH)
        self.embedding = nn.Linear(cameras, PER_CAMERA_WIDTH, bias=False)
        self.hidden = nn.Linear(PER_CAMERA_WIDTH, PER_CAMERA_WIDTH)
        self.shared = nn.Linear(PER_CAMERA_WIDTH, cameras)
        self.own = nn.Linear(PER_CAMERA_WIDTH, cameras * cameras)
        nn.init.normal_(self.embedding.weight, std=0.1)
        for parameter in (*self.shared.parameters(), *self.own.parameters()):
            nn.init.normal_(parameter, std=1e-3)

    def forward(self, observations: Tensor, cameras: Tensor, mask: Tensor) -> Tensor:
        count = self.shared.out_features
        vectors = observations if observations.dim() == 3 else observations.flatten(3).mean(dim=3)
        pooled = masked_mean(vectors, mask)
        seen = masked_mean(cameras[..., None] == torch.arange(count, device=cameras.device), mask)
        state = (
            self.observation(functional.layer_norm(pooled, pooled.shape[1:])) + self.embedding(seen)
        ).relu()
        state = state + self.hidden(state).relu()
        return self.shared(state) + (self.own(state).unflatten(1, (count, count)) * seen[..., None]).sum(
            dim=1
        )


SELECTORS: dict[str, SelectorClass] = {
    "per_camera": PerCamera,
    "two_branch": TwoBranch,
    "no_camera": partial(TwoBranch, camera_branch=False),
    "no_feature": partial(TwoBranch, feature_branch=False),
    "transformer": Transformer,
}
