"""Which files of a source are meshes or clouds. Most text files are neither."""

import posixpath
import re
import struct

from fewview_data.files.source import Source
from fewview_data.sources.label_files import decoded
from fewview_data.sources.scans import is_scan_extra
from fewview_render.readers import TABLE_SUFFIXES
from fewview_render.settings import SUFFIXES

SCAN_POINT_BYTES = 44
_AXES = re.compile(r"(?=.*\bx\b)(?=.*\by\b)(?=.*\bz\b)", re.IGNORECASE)
_ABOUT = re.compile(r"train|test|val|split|label|class|names|list|meta|readme|licen|note", re.IGNORECASE)
_NUMBER = r"\"?[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?\"?"
_POINT = re.compile(rf"\s*{_NUMBER}(?:[\s,;]+{_NUMBER}){{2,}}[\s,;]*")
_RESAMPLED = re.compile(r"modelnet\d+_(?:shape_names|train|test)\.txt")


def geometry_files(source: Source) -> list[str]:
    """A `.bin` file near a glTF file is its buffer, unless it has the length that a scan would state."""
    gltf_folders = {posixpath.dirname(p) for p in source.files if p.lower().endswith((".gltf", ".glb"))}

    def is_buffer(path: str) -> bool:
        folders = path.split("/")[:-1]
        near = any("/".join(folders[:depth]) in gltf_folders for depth in range(len(folders) + 1))
        points, rest = divmod(source.size(path) - 4, SCAN_POINT_BYTES)
        return near and (rest > 0 or source.head(path, 4) != struct.pack("<f", points))

    def is_object(path: str) -> bool:
        suffix = posixpath.splitext(path)[1].lower()
        return suffix in SUFFIXES and not is_scan_extra(path) and not (suffix == ".bin" and is_buffer(path))

    return [path for path in source.files if is_object(path)]


def is_text(path: str) -> bool:
    return posixpath.splitext(path)[1].lower() in TABLE_SUFFIXES


def has_text_clouds(source: Source) -> bool:
    texts = [path for path in source.files if is_text(path)]
    return any(_holds_points(source, path) for path in texts[:: len(texts) // 16 + 1])


def text_clouds(source: Source) -> list[str]:
    """A numbered file among the objects counts unread, so that a broken one fails and is not overlooked."""
    if not has_text_clouds(source):
        return []
    parents = {posixpath.dirname(posixpath.dirname(path)) for path in source.files if "/" in path}

    def is_cloud(path: str) -> bool:
        folder, name = posixpath.split(path)
        plainly = folder not in parents and re.search(r"\d", name) and not _ABOUT.search(name)
        return bool(plainly) or _holds_points(source, path)

    return [path for path in source.files if is_text(path) and is_cloud(path)]


def text_up(source: Source) -> str | None:
    """+y is up in modelnet40_normal_resampled, which its lists give away."""
    return (
        "y" if any(_RESAMPLED.fullmatch(posixpath.basename(path).lower()) for path in source.files) else None
    )


def _holds_points(source: Source, path: str) -> bool:
    lines = [line for line in decoded(source.head(path)).splitlines() if line.strip()]
    # Under a heading that names the axes, other columns may hold words.
    headed = bool(lines and _AXES.match(lines[0]))
    points = [line for line in lines if (_POINT.search if headed else _POINT.fullmatch)(line)]
    return 2 * len(points) > len(lines)
