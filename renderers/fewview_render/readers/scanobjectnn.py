"""ScanObjectNN's `.bin` files, and its classes."""

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import PointCloud, to_colours

CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)
"""By label; the order is not alphabetical."""

_COLUMNS = 11  # position, normal, colour, instance, label
_ROOM_LABELS = (0, 1, 2)  # unannotated, wall, floor


def read_bin(content: bytes, keep_background: bool) -> PointCloud:
    values = np.frombuffer(content, "<f4", len(content) // 4)
    if len(content) % (4 * _COLUMNS) != 4 or values[0] != len(values) // _COLUMNS:
        raise InputError(
            f"truncated, or not a ScanObjectNN file: a count and {_COLUMNS} numbers a point "
            f"do not add up to its {len(content):,} bytes"
        )
    table = values[1:].reshape(-1, _COLUMNS)
    if not len(table):
        raise InputError("the cloud has no points")
    if not keep_background:
        # As in the data set's own loader, the object is the commonest label that is not the room's.
        labels, counts = np.unique(table[:, -1], return_counts=True)
        candidates = np.where(np.isin(labels, _ROOM_LABELS), 0, counts)
        table = table[table[:, -1] == labels[np.argmax(candidates if candidates.any() else counts)]]
        if not len(table):
            raise InputError("its labels are not numbers")
    return PointCloud(table[:, :3], to_colours(table[:, 6:9]), table[:, 3:6], up="y")
