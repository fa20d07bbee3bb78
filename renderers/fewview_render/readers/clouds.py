"""Point clouds in `.npy` and `.pcd` files."""

import io
import re
import tempfile
from pathlib import Path

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import MAX_FILE_BYTES, PointCloud, check_count, to_colours
from fewview_render.optional import import_optional
from fewview_render.readers.columns import cloud_from_table


def read_npy(content: bytes) -> PointCloud:
    try:
        table = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # a damaged header fails in the tokenizer, the parser or the allocator
        raise InputError(f"not a readable array of numbers: {' '.join(str(error).split()):.200}") from None
    if table.dtype.kind not in "fiu" or table.ndim != 2:
        raise InputError(
            f"expected a table of numbers, a row per point, not {table.dtype} of shape {table.shape}"
        )
    return cloud_from_table(table)


def read_pcd(content: bytes) -> PointCloud:
    _check_pcd(content)
    open3d = import_optional("open3d")
    quiet = open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error)
    with tempfile.TemporaryDirectory() as folder, quiet:
        path = Path(folder, "cloud.pcd")  # Open3D reads PCD from a path only
        path.write_bytes(content)
        # In PCD, NaN is no fault: it marks the pixels where a depth camera saw nothing.
        cloud = open3d.io.read_point_cloud(str(path), remove_nan_points=True)
    if not cloud.has_points():
        raise InputError("no points could be read: truncated, damaged, or without x y z fields")
    return PointCloud(
        np.array(cloud.points),
        to_colours(np.asarray(cloud.colors)) if cloud.has_colors() else None,
        np.array(cloud.normals) if cloud.has_normals() else None,
    )


def _check_pcd(content: bytes) -> None:
    """Open3D allocates what a header promises, and makes up the points that a text file lacks."""
    header = re.search(rb"^POINTS\s+(\d{1,18})\s+DATA[ \t]+(\w+)[^\n]*\n", content[: 1 << 16], re.MULTILINE)
    if not header:
        raise InputError("not a PCD file: its header must end with the lines POINTS and DATA")
    count, body = int(header[1]), content[header.end() :]
    check_count(count, "points in the header")
    if header[2] == b"ascii":
        rows = re.finditer(rb"^[ \t]*+\S++[ \t]++\S++[ \t]++\S", body, re.MULTILINE)
        if (present := sum(1 for _ in rows)) < count:
            raise InputError(f"truncated: the header promises {count:,} points, but {present:,} follow")
    elif header[2] == b"binary_compressed":
        packed, unpacked = int.from_bytes(body[:4], "little"), int.from_bytes(body[4:8], "little")
        if packed > len(body) or not 12 * count <= unpacked <= MAX_FILE_BYTES:
            raise InputError(f"truncated, or larger than {MAX_FILE_BYTES >> 20} MiB when unpacked")
