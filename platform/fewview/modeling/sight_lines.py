"""How each camera of a rig sees each ground cell, and who stands in the way.

Shapes: B frames, N cameras, h × w cells.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_METRES, WAIST_METRES = 1.75, 0.9
OWN_BODY_METRES = 0.4  # Heat that is nearer to a cell than this belongs to the person in it.
FARTHEST_METRES = 1e3


class SightLines(nn.Module):
    """Each camera's fan of rays over the ground.

    A map is read along the rays and summed outwards. What lies on any stretch of a ray is then a difference
    of two sums, so the work grows with the number of cells and not with its square.
    """

    directions: Tensor
    """[N, 4, h, w] the cosine and sine of each cell's ray, and of twice its angle."""
    distances: Tensor
    """[N, 1, h, w] in metres."""
    fans: Tensor
    stretches: Tensor

    def __init__(self, positions: np.ndarray, centres: np.ndarray, cell: float) -> None:
        """From the cameras' positions [N, 3] and the cells' middles [h, w, 2], in metres."""
        super().__init__()
        self.cell = cell
        rays = (centres @ (1, 1j))[None] - (positions[:, :2] @ (1, 1j))[:, None, None]
        distances = np.abs(rays).clip(min=cell / 2)
        # Angles count from the way to the ground's middle, so that a fan from outside is not cut in two.
        middle = np.angle(rays.mean(axis=(1, 2), keepdims=True))
        angles = np.angle(rays * np.exp(-1j * middle))
        (left, right), (near, far) = _extent(angles, cell / distances.max()), _extent(distances, cell)
        spokes = math.ceil(((right - left) * far).max() / cell)
        rings = math.ceil((far - near).max() / cell)

        radii = near + cell * (np.arange(rings) + 0.5)
        turns = middle + left + (right - left) * ((np.arange(spokes) + 0.5) / spokes)[:, None]
        points = radii * np.exp(1j * turns)
        corner, size = centres[0, 0] - cell / 2, cell * np.array(centres.shape[1::-1])
        places = positions[:, None, None, :2] + np.stack([points.real, points.imag], axis=-1)

        # A person hides another's waist only where the ray to it passes below the head.
        height = positions[:, 2, None, None]
        share = (height - HEAD_METRES).clip(min=0) / (height - WAIST_METRES).clip(min=cell)
        front, back = distances - OWN_BODY_METRES, distances + OWN_BODY_METRES
        hidden = (distances / share.clip(min=1 / FARTHEST_METRES)).clip(max=FARTHEST_METRES)
        ends = np.stack([np.minimum(share * distances, front), front, back, np.maximum(hidden, back)], axis=1)
        along = (ends - near[:, None] - cell / 2) / (rings * cell)  # A ring's sum reaches to its outer edge.
        across = np.broadcast_to(((angles - left) / (right - left))[:, None], along.shape)

        turned = [turn(times * np.angle(rays)) for times in (1, 2) for turn in (np.cos, np.sin)]
        buffers = {
            "directions": np.stack(turned, axis=1),
            "distances": distances[:, None],
            "fans": (2 * (places - corner) / size - 1).reshape(1, -1, rings, 2),
            "stretches": (2 * np.stack([along, across], axis=-1) - 1).reshape(len(positions), 4, -1, 2),
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values).float(), persistent=False)

    def forward(self, density: Tensor) -> Tensor:
        """[B, N, 2, h, w]: the integral of a map [B, h, w] over what hides each cell, and what it hides."""
        cameras, _, rows, columns = self.distances.shape
        # The frames are the channels here, since they share the places that are read.
        fans = functional.grid_sample(density[None], self.fans, align_corners=False)[0]
        sums = self.cell * fans.cumsum(dim=2).unflatten(1, (cameras, -1)).transpose(0, 1)
        ends = functional.grid_sample(sums, self.stretches, padding_mode="border", align_corners=False)
        between = ends[:, :, 1::2] - ends[:, :, ::2]
        return between.transpose(0, 1).unflatten(3, (rows, columns)).clamp(min=0)


def _extent(values: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
    """Each camera's least and greatest value, [N, 1, 1], with a margin."""
    return values.min(axis=(1, 2), keepdims=True) - margin, values.max(axis=(1, 2), keepdims=True) + margin
