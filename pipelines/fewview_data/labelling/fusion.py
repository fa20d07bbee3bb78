"""The people of one frame, from every camera's boxes.

Each cell of the ground gains the evidence of the best box in each camera, and loses some for a camera that
has a clear view of the cell and found nobody. The best cell becomes a person and takes its boxes, and so on.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numba
import numpy as np
from scipy.optimize import linear_sum_assignment

from fewview_data.labelling.body import Body, evidence, expected_boxes, unhidden
from fewview_data.rigs.rig import Rig

Boxes = Sequence[np.ndarray | None]
"""For each camera, rows of xmin, ymin, xmax, ymax and score; None if it has no image of this frame."""

CELL_METRES = 0.1
MOST_CELLS = 400_000
MARGIN_METRES = 2.0  # people just outside must claim their own boxes, or those would be explained inside
APART_METRES = 0.35
NEAR_CELLS = 5
MISSED = 2.5  # the evidence against a person whom a camera should see, and does not
LEAST_EVIDENCE = 4.5  # so one camera alone is believed only where no other has a clear view


class Sighting(NamedTuple):
    position: np.ndarray
    boxes: dict[int, int]
    """For each camera that found this person, the row of its box."""

    def own(self, frame: Boxes) -> dict[int, np.ndarray]:
        """The boxes themselves."""
        seen = {camera: found for camera, found in enumerate(frame) if found is not None}
        return {camera: seen[camera][row] for camera, row in self.boxes.items()}


class Fusion:
    def __init__(self, rig: Rig, body: Body) -> None:
        x, y = ((low - MARGIN_METRES, high + MARGIN_METRES) for low, high in (rig.ground.x, rig.ground.y))
        cell = max(CELL_METRES, math.sqrt((x[1] - x[0]) * (y[1] - y[0]) / MOST_CELLS))
        centres = dataclasses.replace(rig.ground, x=x, y=y, cell=cell).centres()
        self.cells = centres.reshape(-1, 2)
        self.grid = np.arange(len(self.cells)).reshape(centres.shape[:2])
        self.deviations = body.deviations
        self.expected = [
            expected_boxes(camera, self.cells, height, body.reach).astype(np.float32)
            for camera, height in zip(rig.cameras, body.heights, strict=True)
        ]

    def __call__(self, boxes: Boxes) -> list[Sighting]:
        """Those in the margin around the ground too."""
        seen = {camera: found for camera, found in enumerate(boxes) if found is not None}
        people = self._reassigned(self._best_cells(seen), seen)
        return [Sighting(self._position(cell, rows, seen), rows) for cell, rows in people if rows]

    def _best_cells(self, seen: dict[int, np.ndarray]) -> list[int]:
        links: list[np.ndarray] = []  # rows of cell, camera, box, evidence
        for camera, found in seen.items():
            for box in found:
                gains = evidence(self.expected[camera], box, self.deviations)
                cells = np.flatnonzero(gains)
                links.append(np.column_stack(np.broadcast_arrays(cells, camera, len(links), gains[cells])))
        table = np.concatenate([np.empty((0, 4)), *links])
        table = table[np.argsort(table[:, 0], kind="stable")]
        cells, starts = np.unique(table[:, 0].astype(int), return_index=True)
        missed = np.zeros((len(cells), len(self.expected)))
        for camera, found in seen.items():
            missed[:, camera] = MISSED * unhidden(self.expected[camera][cells], found)
        chosen = _greedy(
            table,
            np.append(starts, len(table)),
            missed,
            self.cells[cells],
            len(links),
            LEAST_EVIDENCE,
            APART_METRES,
        )
        return cells[chosen].tolist()

    def _reassigned(self, cells: list[int], seen: dict[int, np.ndarray]) -> list[tuple[int, dict[int, int]]]:
        """An early choice may have taken a neighbour's box, so each camera's boxes are dealt out afresh."""
        people: list[tuple[int, dict[int, int]]] = [(cell, {}) for cell in cells]
        for camera, found in seen.items():
            gains = np.array([evidence(self.expected[camera][cells], box, self.deviations) for box in found])
            gains = gains.reshape(len(found), len(cells))
            for row, person in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
                if gains[row, person]:
                    people[person][1][camera] = int(row)
        return people

    def _position(self, cell: int, rows: dict[int, int], seen: dict[int, np.ndarray]) -> np.ndarray:
        """The mean of the cells nearby, each weighted by its likelihood."""
        along_y, along_x = (
            slice(max(at - NEAR_CELLS, 0), at + NEAR_CELLS + 1) for at in divmod(cell, len(self.grid[0]))
        )
        near = self.grid[along_y, along_x].ravel()
        gains = [evidence(self.expected[c][near], seen[c][row], self.deviations) for c, row in rows.items()]
        total = np.sum(gains, axis=0)
        return np.average(self.cells[near], axis=0, weights=np.exp(total - total.max()))


@numba.njit(cache=True)
def _greedy(
    links: np.ndarray,
    starts: np.ndarray,
    missed: np.ndarray,
    positions: np.ndarray,
    box_count: int,
    least: float,
    apart: float,
) -> np.ndarray:
    """The cells that become people. The links of cell i are `links[starts[i]:starts[i + 1]]`."""
    taken = np.zeros(box_count, np.bool_)
    totals = np.full(len(missed), np.inf)
    chosen = []
    gains, boxes = np.empty(missed.shape[1]), np.empty(missed.shape[1], np.int64)
    while len(totals) and totals.max() > least:
        for cell in np.flatnonzero(totals > least):  # totals only fall
            totals[cell] = _total(links[starts[cell] : starts[cell + 1]], missed[cell], taken, gains, boxes)
        best = totals.argmax()
        if totals[best] > least:
            _total(links[starts[best] : starts[best + 1]], missed[best], taken, gains, boxes)
            taken[boxes[boxes >= 0]] = True
            totals[((positions - positions[best]) ** 2).sum(axis=1) < apart**2] = -np.inf
            chosen.append(best)
    return np.array(chosen, np.int64)


@numba.njit(cache=True)
def _total(
    links: np.ndarray, missed: np.ndarray, taken: np.ndarray, gains: np.ndarray, boxes: np.ndarray
) -> float:
    """A cell's evidence. Each camera's part of it is left in `gains`, and its best free box in `boxes`."""
    gains[:], boxes[:] = -missed, -1
    for link in links:
        camera, box = int(link[1]), int(link[2])
        if not taken[box] and link[3] > gains[camera]:
            gains[camera], boxes[camera] = link[3], box
    return gains.sum()
