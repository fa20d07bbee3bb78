"""A fixed network's features, memory-mapped from this node's disk within a budget, and recomputed beyond it.

Files are named by all that decides their content, so runs and trials share them without being told to.
"""

import contextlib
import hashlib
import math
import os
from collections.abc import Callable
from pathlib import Path

import filelock
import numpy as np
import platformdirs
import torch
from torch import Tensor

from fewview.config.recipe import Recipe
from fewview.config.version import __version__
from fewview.modeling.network import TaskNetwork
from fewview.runs.features import Encoder, FeatureBlock, rows_at_once
from fewview.runtime.device import Device
from fewview.tasks.inputs import Samples

MOST_MAPPED = 512  # Each mapped file holds a file descriptor.


def cache_folder() -> Path:
    return Path(os.environ.get("FEWVIEW_CACHE") or platformdirs.user_cache_dir("fewview")) / "features"


def network_key(network: TaskNetwork, recipe: Recipe) -> str:
    """The encoder's weights, and the task's own keys, which say how views are prepared."""
    own = {name: value for name, value in recipe.values("task").items() if "." in name and recipe.reads(name)}
    digest = hashlib.sha256(repr((__version__, recipe.identity("network"), own)).encode())
    heads = tuple(f"{name}." for name, part in network.named_modules() if part in network.head_modules())
    for name, tensor in network.state_dict().items():
        if not name.startswith(heads):
            digest.update(tensor.cpu().contiguous().numpy())
    return digest.hexdigest()[:24]


class FeatureCache:
    """A view source for the sorted `rows`. `key` is the `network_key` of the encoder's network."""

    def __init__(self, encoder: Encoder, rows: np.ndarray, key: str, gigabytes: float) -> None:
        self.encoder, self.rows, self.budget = encoder, rows, gigabytes * 1e9
        self.network, self.samples, self.device = encoder.network, encoder.samples, encoder.device
        samples, device = self.samples, self.device
        cameras = samples.store.manifest.camera_count
        self.size = rows_at_once(encoder.network, cameras)
        self.block_bytes = (
            self.size * cameras * math.prod(encoder.network.feature_shape) * device.dtype.itemsize
        )
        seed = encoder.seed if samples.augment else None
        made_of = samples.store.fingerprint, samples.in_use, seed, device.where.type, device.dtype, self.size
        self.key = key
        self.stem = f"{key}-{hashlib.sha256(repr(made_of).encode() + rows.tobytes()).hexdigest()[:24]}"
        self._mapped: dict[int, np.ndarray | None] = {}

    @property
    def block_count(self) -> int:
        return math.ceil(len(self.rows) / self.size)

    def fill(self, advance: Callable[[], None]) -> None:
        """Compute what is missing. Processes that do so together each take the blocks that no other has."""
        for block in range(self.block_count):
            with contextlib.suppress(filelock.Timeout):
                self._block(block, wait=False)
            advance()

    def features(self, rows: Tensor, cameras: Tensor) -> Tensor:
        device = self.encoder.device
        block_of, place = np.divmod(np.searchsorted(self.rows, rows.cpu().numpy()), self.size)
        columns = cameras.cpu().numpy()
        found = torch.empty(len(rows), *self.encoder.network.feature_shape, dtype=device.dtype)
        found_bytes = found.view(torch.uint8).numpy()
        missing = np.zeros(len(rows), bool)
        for block in np.unique(block_of).tolist():
            wanted = block_of == block
            if (stored := self._block(block)) is None:
                missing |= wanted
            else:
                found_bytes[wanted] = stored[place[wanted], columns[wanted]]
        found = found.to(device.where)
        if missing.any():
            absent = device.tensor(missing)
            pairs, back = torch.stack([rows[absent], cameras[absent]]).unique(dim=1, return_inverse=True)
            found[absent] = self.encoder.features(*pairs)[back]
        return found

    def _block(self, block: int, wait: bool = True) -> np.ndarray | None:
        """The block as bytes, since numpy has no bfloat16, or None where it cannot be kept."""
        if block not in self._mapped:
            if len(self._mapped) >= MOST_MAPPED:
                self._mapped = {number: None for number, stored in self._mapped.items() if stored is None}
            try:
                self._mapped[block] = self._stored(block, wait)
            except filelock.Timeout:
                raise
            except (OSError, ValueError, EOFError):
                # After a full disk or a damaged file, the features are computed again.
                self._mapped[block] = None
        return self._mapped[block]

    def _stored(self, block: int, wait: bool) -> np.ndarray | None:
        file = cache_folder() / f"{self.stem}-{block}.npy"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            # A fixed set of locks, so that they do not pile up.
            with filelock.FileLock(file.with_name(f"{block % 64}.lock"), timeout=-1 if wait else 0):
                if not file.exists():
                    if not self._make_room():
                        return None
                    self._write(block, file)
        os.utime(file)
        return np.asarray(np.load(file, mmap_mode="r"))

    def _write(self, block: int, file: Path) -> None:
        encoder = self.encoder
        rows = self.rows[block * self.size : (block + 1) * self.size]
        held = FeatureBlock(
            encoder, encoder.device.tensor(rows), encoder.device.tensor(encoder.samples.available[rows])
        )
        partial = file.with_suffix(".partial.npy")
        try:
            np.save(partial, held.all.cpu().contiguous().view(torch.uint8).numpy())
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)

    def _make_room(self) -> bool:
        """Drop other networks' features, least recently used first, until one more block fits."""
        files = {}
        for file in cache_folder().glob("*.npy"):
            with contextlib.suppress(FileNotFoundError):
                files[file] = file.stat()
        own = sum(stat.st_size for file, stat in files.items() if file.name.startswith(self.key))
        if own + self.block_bytes > self.budget:
            return False
        excess = sum(stat.st_size for stat in files.values()) + self.block_bytes - self.budget
        for file in sorted(files, key=lambda file: files[file].st_mtime):
            if excess > 0 and not file.name.startswith(self.key):
                file.unlink(missing_ok=True)
                excess -= files[file].st_size
        return True


def plain_features(
    network: TaskNetwork, samples: Samples, rows: np.ndarray, device: Device, recipe: Recipe
) -> FeatureCache:
    """The cached features of these rows' views, without augmentation."""
    return FeatureCache(
        Encoder(network, samples, device), rows, network_key(network, recipe), recipe.cache_gb
    )
