"""What is predicted on. Every sample is a function from camera to image, so a view costs nothing unasked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fewview.runs.matching import check_manifest
from fewview_base.errors import InputError
from fewview_data.rigs.projection import stretch
from fewview_data.sources.levels import Scale
from fewview_data.sources.photos import stored_photo
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest
from fewview_render.codec import decode_image, encode_image

Capture = Callable[[int], np.ndarray | None]
"""Gives a camera's image, uint8 [H, W] or RGB [H, W, 3]. A camera that fails raises, or gives None."""


@dataclass(frozen=True)
class Sample:
    name: str
    capture: Capture
    cameras: Sequence[int] | None = None
    """Those that have an image, where that is known beforehand."""
    threaded: bool = True
    """Whether `capture` may be called from other threads, ahead of the network."""
    problem: str | None = None
    """Why the sample cannot be predicted at all."""
    frame: int | None = None
    """Its number, for a rig."""
    time: float | None = None
    """Seconds into the first camera's video, for a rig that has videos."""


@dataclass(frozen=True)
class SampleSource:
    """Samples are made when they are due, so that a mesh is let go once it is answered."""

    count: int
    sample: Callable[[int], Sample]


def store_samples(store: Store, manifest: Manifest, rows: np.ndarray) -> SampleSource:
    check_manifest(manifest, store.manifest, store.location)

    def capture(row: int, camera: int) -> np.ndarray:
        return store.images([row], [camera])[0]

    is_rig = manifest.kind == "frames"
    times = store.column("time") if is_rig else [None] * len(store)

    def sample(number: int) -> Sample:
        row = int(rows[number])
        name, cameras = store.names[row], store.available[row].nonzero()[0].tolist()
        return Sample(
            name, partial(capture, row), cameras, frame=int(name) if is_rig else None, time=times[row]
        )

    return SampleSource(len(rows), sample)


def fitted(image: np.ndarray | None, camera: int, manifest: Manifest) -> np.ndarray:
    """A captured image as the run's store would hold it."""
    if image is None:
        raise InputError("it gave no image")
    image = np.asarray(image)
    if manifest.levels and image.dtype.kind in "uif" and image.itemsize > 1:
        image = Scale(manifest.levels).eight_bits(image, f"camera {camera}")
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not image.size:
        raise InputError(f"its image is {image.dtype} {list(image.shape)}, not uint8 [H, W] or [H, W, 3]")
    if image.shape[:2] == manifest.size:
        return image
    if not (calibrated := manifest.settings.get("source_sizes")):
        return decode_image(stored_photo(encode_image(image), f"camera {camera}", manifest.size))
    height, width = calibrated[camera]
    if image.shape[:2] != (height, width):
        raise InputError(
            f"its image is {image.shape[1]}×{image.shape[0]}, but its calibration is for {width}×{height}"
        )
    return stretch(image, manifest.size)
