"""People as peaks of a heat map, and peaks back to people. Positions here are (column, row) in cells."""

import cv2
import numpy as np

MOST_PEAKS = 1000
NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))  # with the corners, close pairs merge
HEAT, WEIGHT, VALUES = 0, 1, slice(2, None)


def peak_targets(centres: np.ndarray, extras: np.ndarray, shape: tuple[int, int], sigma: float) -> np.ndarray:
    """[2 + 2 + E, rows, columns] from centres [n, 2] and what else is known of each, [n, E].

    HEAT is a Gaussian that is 1 in each centre's cell. VALUES are the offset to the nearest centre and its
    extras, which count by WEIGHT: in that cell and the eight around it, any of which may come out on top.
    """
    maps = np.zeros((4 + extras.shape[1], *shape), np.float32)
    rows, columns = np.indices(shape)
    reach = int(np.ceil(3 * sigma))
    for centre, extra in zip(centres, extras, strict=True):
        column, row = np.floor(centre + 0.5).astype(int)
        if not (0 <= row < shape[0] and 0 <= column < shape[1]):
            continue
        near = np.s_[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
        window, squared = maps[:, *near], (columns[near] - column) ** 2 + (rows[near] - row) ** 2
        heat = np.exp(-squared / (2 * sigma**2))
        own = (squared <= 2) & (heat >= window[HEAT])
        window[HEAT] = np.maximum(window[HEAT], heat)
        window[WEIGHT, own] = 1 / 9
        window[2:4, own] = centre[:, None] - (columns[near][own], rows[near][own])
        window[4:, own] = extra[:, None]
    return maps


def find_peaks(output: np.ndarray, threshold: float, radius: float) -> tuple[np.ndarray, np.ndarray]:
    """Centres [n, 2] and falling scores [n] from logits and offsets [3, rows, columns].

    Of two peaks nearer than `radius` the lower goes, so a higher threshold only shortens the list.
    """
    logits = output[0]
    is_peak = logits >= np.maximum(cv2.dilate(logits, NEIGHBOURS), np.log(threshold / (1 - threshold)))
    rows, columns = np.nonzero(is_peak)
    order = np.argsort(-logits[rows, columns], kind="stable")[:MOST_PEAKS]
    rows, columns = rows[order], columns[order]
    centres = np.stack([columns, rows], axis=1) + output[1:, rows, columns].T
    kept = np.ones(len(centres), bool)
    for index, centre in enumerate(centres):
        if kept[index]:
            kept[index + 1 :] &= np.hypot(*(centres[index + 1 :] - centre).T) >= radius
    return centres[kept], 1 / (1 + np.exp(-logits[rows, columns][kept]))
