"""What the materials of all formats come down to: a colour, an opacity and a texture."""

from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from fewview_base.errors import InputError
from fewview_render.geometry import OPAQUE, Wrap


@dataclass(frozen=True, eq=False)
class Texture:
    pixels: np.ndarray
    """RGBA, uint8 [H, W, 4]."""
    wrap: tuple[Wrap, Wrap] = (Wrap.REPEAT, Wrap.REPEAT)
    transform: np.ndarray = field(default_factory=lambda: np.eye(2, 3))
    """[2, 3], from a file's (u, v, 1) to coordinates that start at the image's lower left corner."""
    uv_set: int = 0


@dataclass(frozen=True, eq=False)
class Material:
    colour: np.ndarray = field(default_factory=lambda: np.ones(3))
    """RGB from 0 to 1, as an image shows it. It multiplies the texture."""
    texture: Texture | None = None
    opacity: float = 1.0
    cutoff: float = OPAQUE
    """See `Transparency.cutoffs`."""

    def glowing(self, glow: np.ndarray, texture: Texture | None) -> "Material":
        """With the light that it emits. Baked scans are often black but for that."""
        if not glow.any():
            return self
        if (shared := self.texture or texture) is None:
            return replace(self, colour=np.maximum(self.colour, glow))
        base, emitted = overlaid(self.texture, texture, "emissive texture")
        base[..., :3] = np.rint(np.maximum(base[..., :3] * self.colour, emitted[..., :3] * glow))
        return replace(self, colour=np.ones(3), texture=replace(shared, pixels=base))


def overlaid(first: Texture | None, second: Texture | None, feature: str) -> list[np.ndarray]:
    """Copies of two textures' pixels at one size, so that they can be baked into one. None is white."""
    if first and second:
        alike = (first.wrap, first.uv_set) == (second.wrap, second.uv_set)
        if not (alike and np.allclose(first.transform, second.transform)):
            raise InputError(
                f"its {feature} has other coordinates than its colour texture, which is not supported; "
                "render shapes alone with --no-colour"
            )
    images = [each.pixels if each else np.full((1, 1, 4), 255, np.uint8) for each in (first, second)]
    height, width = np.maximum(images[0].shape[:2], images[1].shape[:2]).tolist()
    return [np.array(Image.fromarray(i).resize((width, height), Image.Resampling.NEAREST)) for i in images]
