"""Boxes that cover each other."""

import numpy as np

LEAST_SCORE = 0.5
NEIGHBOURS_IOU = 0.3


def overlaps(box: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """[n] intersection over union."""
    shared = np.maximum(np.minimum(box[2:4], boxes[:, 2:4]) - np.maximum(box[:2], boxes[:, :2]), 0).prod(
        axis=1
    )
    areas = (box[2:4] - box[:2]).prod() + (boxes[:, 2:4] - boxes[:, :2]).prod(axis=1)
    return shared / np.maximum(areas - shared, 1e-9)


def softly_suppressed(boxes: np.ndarray) -> np.ndarray:
    """The likely boxes. One that covers a surer one may show the same person again, so it counts for less.

    This is linear Soft-NMS (Bodla et al., ICCV 2017), in one pass.
    """
    boxes = boxes[boxes[:, 4] >= LEAST_SCORE]
    boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")]
    for row in range(1, len(boxes)):
        if (shared := overlaps(boxes[row], boxes[:row]).max()) > NEIGHBOURS_IOU:
            boxes[row, 4] *= 1 - shared
    return boxes
