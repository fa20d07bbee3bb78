"""A rig and what it recorded, in the one convention that every format is read into."""

from dataclasses import dataclass, field
from typing import Any, Self

from fewview_base.errors import InputError
from fewview_data.rigs.ground import Ground
from fewview_data.store.manifest import Manifest
from fewview_render.camera import Camera

Box = tuple[float, float, float, float]
"""xmin, ymin, xmax, ymax in pixels. It may reach outside the image."""


@dataclass(frozen=True)
class Rig:
    ground: Ground
    cameras: list[Camera]

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        """The rig of a store, with its cameras at the stored size."""
        if manifest.kind != "frames":
            raise InputError("Detection needs a store that `fewview prepare` made from a calibrated rig")
        ground: dict[str, Any] = manifest.settings["ground"]
        ground = ground | {axis: tuple(ground[axis]) for axis in "xy"}
        return cls(Ground(**ground), manifest.cameras)


@dataclass(frozen=True)
class Person:
    name: str
    x: float
    y: float
    boxes: dict[int, Box] = field(default_factory=dict)
    """By camera number."""
