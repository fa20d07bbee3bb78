"""Bringing deep images to 8 bits. Those of a store share one scale, so that brightness keeps its meaning."""

import contextlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from fewview_base.errors import InputError
from fewview_base.progress import progress
from fewview_data.files.source import Source
from fewview_data.sources.deep_images import deep_pixels, deep_size
from fewview_data.store.manifest import Levels, Manifest
from fewview_data.store.samples import Remark

SIXTEEN_BITS = (0.0, 65535.0)
USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
"""Of floats, and of sensors with 8, 10, 12, 14 and 16 bits."""
LOOKED_AT = 128
"""About so many images, from all over a source, tell whether it has deep ones."""
NO_DATA = 1e30
"""Scientific software marks a missing pixel with the largest or smallest float."""
MOST_CLIPPED = 0.01
"""A few hot pixels beyond a store's levels do not fail an image."""


@dataclass(frozen=True)
class Scale:
    """How the deep images of one fill, or of one prediction, become 8 bits."""

    levels: Levels | None = None
    clips: bool = True
    """Otherwise an image that lies beyond the levels is refused."""
    recorded: bool = True

    @classmethod
    def for_store(
        cls, source: Source, paths: Sequence[str], earlier: Manifest | None, given: Levels | None
    ) -> "Scale":
        """A store keeps its levels until others are given."""
        if given:
            return cls(given)
        if earlier and earlier.levels:
            return cls(earlier.levels, clips=False)
        levels = find_levels(source, paths)
        # Format 1 took the high byte, which was right for such images, so that store stays as it is.
        return cls(levels, recorded=not (earlier and earlier.version == 1 and levels == SIXTEEN_BITS))

    @classmethod
    def for_run(cls, source: Source, paths: Sequence[str], manifest: Manifest) -> "Scale":
        """Only a run that has no levels of its own takes them from the images."""
        return cls(manifest.levels or find_levels(source, paths))

    @property
    def manifest_levels(self) -> Levels | None:
        return self.levels if self.recorded else None

    def notes(self) -> list[str]:
        if not self.levels:
            return []
        return [Remark(f"deep images are scaled from {describe(self.levels)}; --levels changes that")]

    def eight_bits(self, pixels: np.ndarray, name: str) -> np.ndarray:
        """Missing values are black. Alpha has the scale of its type."""
        black, white = self.levels or _lone_levels(pixels, name)
        if not self.clips:
            _require_within(pixels, (black, white), name)
        values = np.subtract(pixels, black, dtype=np.float64)
        if pixels.dtype.kind == "f":
            values[~(np.abs(pixels) < NO_DATA)] = 0
        span = white - black
        # On a sensor's scale, the first form drops the low bits and does nothing else.
        scaled = values * (256 / (span + 1)) if span >= 255 else values * (255 / span) + 0.5
        if pixels.shape[2:] == (4,):
            opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
            scaled[..., 3] = np.nan_to_num(pixels[..., 3]) / opaque * 255 + 0.5
        return scaled.clip(0, 255).astype(np.uint8)


NO_SCALE = Scale()


def describe(levels: Levels) -> str:
    return f"{levels[0]:g} (black) to {levels[1]:g} (white)"


def levels_for(least: float, greatest: float) -> Levels:
    """From zero to the white of the nearest usual depth, unless the values would then all look alike."""
    usual = [float(white) for white in USUAL_WHITES if white / 8 < greatest <= white]
    white = usual[0] if usual else greatest
    if least < 0 or 0 < greatest - least < white / 16:  # such as a thermal camera's
        return (least, greatest) if least < greatest else (least, 0.0)
    return 0.0, white or 1.0


def find_levels(source: Source, paths: Sequence[str]) -> Levels | None:
    """The scale that holds all the deep images among these, or None where there are none."""
    candidates = [path for path in paths if path.lower().endswith((".png", ".tif", ".tiff"))]

    def looks_deep(path: str) -> bool:
        with contextlib.suppress(InputError, OSError):  # its worker will report it
            return bool(deep_size(source.head(path) if path.lower().endswith(".png") else source.read(path)))
        return False

    def range_of(path: str) -> tuple[float, float] | None:
        with contextlib.suppress(InputError, OSError):
            if (pixels := deep_pixels(source.read(path), path)) is not None:
                return _value_range(pixels)
        return None

    # An odd step does not meet the same camera of every object.
    if not any(map(looks_deep, candidates[:: len(candidates) // LOOKED_AT | 1])):
        return None
    values: list[float] = []
    with progress("Measuring the brightness", len(candidates)) as advance, ThreadPoolExecutor(8) as pool:
        for found in pool.map(range_of, candidates):
            values += found or ()
            advance()
    return levels_for(min(values), max(values)) if values else None


def _shown(pixels: np.ndarray) -> np.ndarray:
    """The values that are neither missing nor fully transparent."""
    if pixels.shape[2:] == (4,):
        pixels = pixels[pixels[..., 3] > 0][:, :3]
    return pixels[np.abs(pixels) < NO_DATA] if pixels.dtype.kind == "f" else pixels


def _value_range(pixels: np.ndarray) -> tuple[float, float] | None:
    values = _shown(pixels)
    # A few pixels at the very top of 16 bits are hot, or mark missing data. They are white on any scale.
    if values.dtype == np.uint16 and 0 < np.count_nonzero(values == 65535) <= MOST_CLIPPED * values.size:
        values = rest if (rest := values[values < 65535]).any() else values
    return (float(values.min()), float(values.max())) if values.size else None


def _lone_levels(pixels: np.ndarray, name: str) -> Levels:
    """For a deep image among so many of 8 bits that `find_levels` met none."""
    least, greatest = _value_range(pixels) or SIXTEEN_BITS
    if levels_for(min(least, 0), greatest) != SIXTEEN_BITS:
        raise InputError(
            f"{name}: unlike the other images, it has more than 8 bits, with values from {least:g} to "
            f"{greatest:g}. Save it in 8 bits, or give `prepare` --levels BLACK WHITE"
        )
    return SIXTEEN_BITS


def _require_within(pixels: np.ndarray, levels: Levels, name: str) -> None:
    values = _shown(pixels)
    if np.count_nonzero((values < levels[0]) | (values > levels[1])) > MOST_CLIPPED * values.size:
        wider = levels_for(min(float(values.min()), levels[0]), max(float(values.max()), levels[1]))
        raise InputError(
            f"{name}: its values, from {values.min():g} to {values.max():g}, lie beyond the store's "
            f"{describe(levels)}. Give --levels {wider[0]:g} {wider[1]:g} to scale the whole store anew, "
            f"or --levels {levels[0]!r} {levels[1]!r} to clip them"
        )
