"""One split of a store as a PyTorch data set. No other part of the store imports torch."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch.utils.data import Dataset

from fewview_render.codec import coloured

if TYPE_CHECKING:
    from fewview_data.store.reader import Store


class StoreDataset(Dataset[tuple[Any, torch.Tensor]]):
    """Pairs of views and a target, in shapes that are the same for all samples, so that they batch."""

    def __init__(self, store: "Store", split: str, transform: Callable[[torch.Tensor], Any] | None) -> None:
        self.store, self.transform = store, transform
        self.rows = store.split(split)
        self.targets = (
            _positions(store, self.rows) if store.manifest.kind == "frames" else store.labels[self.rows]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> tuple[Any, torch.Tensor]:
        count = self.store.manifest.camera_count
        images = self.store.images([self.rows[index]] * count, range(count))
        pixels = torch.from_numpy(np.stack([coloured(image) for image in images]))
        views = pixels.permute(0, 3, 1, 2).contiguous() / 255
        return self.transform(views) if self.transform else views, torch.tensor(self.targets[index])


def _positions(store: "Store", rows: np.ndarray) -> np.ndarray:
    """[rows, most people, 2] in metres, padded with NaN."""
    frames = [people or [] for people in store.column("people")]
    positions = np.full((len(rows), max(map(len, frames), default=0), 2), np.nan, np.float32)
    for padded, row in zip(positions, rows, strict=True):
        padded[: len(frames[row])] = np.reshape([(one["x"], one["y"]) for one in frames[row]], (-1, 2))
    return positions
