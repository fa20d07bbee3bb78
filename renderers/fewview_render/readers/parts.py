"""A part of a file: triangles, lines or points that have one material."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fewview_render.geometry import check_indices
from fewview_render.readers.materials import Material

_PER_VERTEX = ("vertices", "colours", "opacity", "uv", "normals")
_SAME_COLOUR = 32


@dataclass
class Part:
    vertices: np.ndarray
    """[V, 3]"""
    cells: np.ndarray
    """Vertex numbers: [N, 3] for triangles, [N, 2] for lines and [N, 1] for points."""
    material: Material = field(default_factory=Material)
    colours: np.ndarray | None = None
    """RGB, uint8 [V, 3]."""
    opacity: np.ndarray | None = None
    """From 0 to 1, [V]."""
    uv: np.ndarray | None = None
    """[V, 2]. Without it, a textured part has the colour at the texture's origin, as in viewers."""
    normals: np.ndarray | None = None
    """[V, 3]. Only a cloud is shaded by them."""
    cell_colours: np.ndarray | None = None
    """RGB, uint8 [N, 3]."""

    def __post_init__(self) -> None:
        # Checked part by part: once merged, an index out of range would land in the next part.
        check_indices(self.cells, len(self.vertices))

    def taking(self, rows: np.ndarray, cells: np.ndarray) -> "Part":
        """With these of its vertices, which may repeat, and new cells that count in them."""
        taken = {name: values[rows] for name in _PER_VERTEX if (values := getattr(self, name)) is not None}
        return replace(self, cells=cells, **taken)

    def trimmed(self) -> "Part":
        """Small parts often share one long list of vertices, of which each needs few."""
        if len(self.vertices) <= self.cells.size:
            return self
        rows, cells = np.unique(self.cells, return_inverse=True)
        return self.taking(rows, cells)

    def mapped(self, uv: np.ndarray, uv_cells: np.ndarray) -> "Part":
        """With texture coordinates that the cells' corners choose apart from their vertices."""
        pairs, cells = np.unique(self.cells.astype(np.int64) * len(uv) + uv_cells, return_inverse=True)
        return replace(self.taking(pairs // len(uv), cells), uv=uv[pairs % len(uv)])

    def without_repeated_colours(self) -> "Part":
        """Scans give their colours both as a texture and by vertex, and the product would be too dark."""
        if self.colours is None or self.uv is None or not (texture := self.material.texture):
            return self
        rows = np.unique(self.cells[:: len(self.cells) // 1000 + 1])
        height, width = texture.pixels.shape[:2]
        u, v = (np.nan_to_num(self.uv[rows]).clip(0, 1) * (width - 1, height - 1)).round().astype(int).T
        difference = np.abs(texture.pixels[height - 1 - v, u, :3].astype(int) - self.colours[rows])
        return replace(self, colours=None) if np.median(difference.max(axis=1)) < _SAME_COLOUR else self


def grouped(keys: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each value among `keys`, such as the cells' materials, with the places that hold it."""
    order = np.argsort(keys, kind="stable")
    values, starts = np.unique(keys[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)
