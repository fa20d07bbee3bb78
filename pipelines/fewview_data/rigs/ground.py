"""The rectangle of ground that a rig watches, and the grids laid over it."""

import math
from dataclasses import dataclass

import numpy as np

FIELD_UNIT_METRES = 0.025


@dataclass(frozen=True)
class Ground:
    """Metres, z up. Grids have a row per step of y and a column per step of x, from the minimum corner."""

    x: tuple[float, float]
    y: tuple[float, float]
    cell: float
    mirrored: bool = False
    """The source's world was left-handed, so its y is our −y."""

    @property
    def origin(self) -> np.ndarray:
        return np.array([self.x[0], self.y[0]])

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns); the last of each may reach past the edge."""
        rows, columns = (math.ceil(round((high - low) / self.cell, 6)) for low, high in (self.y, self.x))
        return rows, columns

    def centres(self) -> np.ndarray:
        """The middle of every cell, [rows, columns, 2] as (x, y)."""
        rows, columns = self.shape
        return self.to_metres(np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1))

    def lattice(self, count: int) -> np.ndarray:
        """[count², 2] places, evenly spread from edge to edge."""
        return np.stack(np.meshgrid(np.linspace(*self.x, count), np.linspace(*self.y, count)), -1).reshape(
            -1, 2
        )

    def to_metres(self, cells: np.ndarray) -> np.ndarray:
        """From (column, row), where whole numbers are the middles of cells."""
        return self.origin + (cells + 0.5) * self.cell

    def to_cells(self, positions: np.ndarray) -> np.ndarray:
        return (positions - self.origin) / self.cell - 0.5

    def contains(self, positions: np.ndarray) -> np.ndarray:
        within = (positions >= self.origin) & (positions <= (self.x[1], self.y[1]))
        return within[..., 0] & within[..., 1]

    def to_field_units(self, positions: np.ndarray) -> np.ndarray:
        """Steps of 2.5 cm from the corner, along the source's own axes, as in published truth files."""
        corner = (self.x[0], self.y[1]) if self.mirrored else self.origin
        return (positions - corner) * (1, -1 if self.mirrored else 1) / FIELD_UNIT_METRES
