"""A glTF file's JSON, and the arrays that its accessors describe."""

import base64
import json
import struct
from typing import Any
from urllib.parse import unquote

import numpy as np

from fewview_base.errors import InputError
from fewview_render.geometry import check_count
from fewview_render.readers.side_files import SideFiles
from fewview_render.settings import RenderSettings

Json = dict[str, Any]

_READ_EXTENSIONS = {
    "EXT_mesh_gpu_instancing",
    "EXT_texture_avif",
    "EXT_texture_webp",
    "KHR_draco_mesh_compression",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_transform",
}
_IDLE_EXTENSIONS = {
    "EXT_lights_image_based",
    "KHR_animation_pointer",
    "KHR_lights_punctual",
    "KHR_xmp_json_ld",
}
"""These do not bear on a still picture under our light."""
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class Document:
    def __init__(self, content: bytes, side_files: SideFiles, settings: RenderSettings) -> None:
        self.side_files, self.settings = side_files, settings
        text, self._chunk = _chunks(content) if content.startswith(b"glTF") else (content, None)
        try:
            self.json: Json = json.loads(text)
        except ValueError:
            raise InputError("truncated, or not a glTF file") from None
        self._buffers: dict[int, bytes] = {}
        if not (version := str(self.json["asset"]["version"])).startswith("2"):
            raise InputError(f"glTF {version:.10} is not read; export it as glTF 2.0")
        for name in self.json.get("extensionsRequired", []):
            known = name in _READ_EXTENSIONS | _IDLE_EXTENSIONS or name.startswith("KHR_materials_")
            if not known and (settings.colour or "_texture_" not in name):
                raise InputError(f"it needs the extension {name:.60}, which is not read; export it without")

    def entry(self, kind: str, index: int) -> Json:
        entries = self.json.get(kind, [])
        if not 0 <= index < len(entries):
            raise InputError(f"it uses {kind}[{index}], but has {len(entries):,}")
        return entries[index]

    def view(self, index: int) -> memoryview:
        view = self.entry("bufferViews", index)
        buffer, start, length = self._buffer(view["buffer"]), view.get("byteOffset", 0), view["byteLength"]
        if not 0 <= start <= start + length <= len(buffer):
            raise InputError(f"truncated: bufferViews[{index}] reaches past the end of its buffer")
        return memoryview(buffer)[start : start + length]

    def array(self, index: int, decoded: np.ndarray | None = None) -> np.ndarray:
        """An accessor's values [count, width]. Draco's are `decoded` already."""
        accessor = self.entry("accessors", index)
        count, width = accessor["count"], _WIDTHS[accessor["type"]]
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        check_count(count // 3 if width == 1 else count, "vertices or triangles in an accessor")
        if decoded is not None:
            values = decoded
        elif "bufferView" in accessor:
            values = self._strided(accessor, count, width, dtype)
        else:
            values = np.zeros((count, width), dtype)
        if sparse := accessor.get("sparse"):
            row_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._strided(sparse["indices"], sparse["count"], 1, row_type)[:, 0]
            values = values.copy()
            values[rows] = self._strided(sparse["values"], sparse["count"], width, dtype)
        if accessor.get("normalized") and values.dtype.kind in "iu":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def _strided(self, place: Json, count: int, width: int, dtype: np.dtype) -> np.ndarray:
        view, start, row = self.view(place["bufferView"]), place.get("byteOffset", 0), width * dtype.itemsize
        stride = self.entry("bufferViews", place["bufferView"]).get("byteStride") or row
        if start < 0 or stride < 0 or start + (count - 1) * stride + row > len(view):
            raise InputError(f"an accessor reaches past the end of bufferViews[{place['bufferView']}]")
        return np.ndarray((count, width), dtype, view, start, (stride, dtype.itemsize))

    def _buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            uri = self.entry("buffers", index).get("uri")
            if uri is None and (index or self._chunk is None):
                raise InputError(f"buffers[{index}] holds no data")
            if uri is None:
                self._buffers[index] = self._chunk or b""
            else:
                self._buffers[index] = embedded(uri) or self.side_files.read(
                    unquote(uri), "buffer", "supply it"
                )
        return self._buffers[index]


def extension(entry: Json, name: str) -> Json:
    return entry.get("extensions", {}).get(name, {})


def embedded(uri: str) -> bytes | None:
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else None


def _chunks(content: bytes) -> tuple[bytes, bytes | None]:
    """The JSON and the binary chunk of a GLB file."""
    _, version, length, text_length = struct.unpack_from("<4I", content.ljust(20))
    if max(length, 20 + text_length) > len(content):
        raise InputError("truncated, or not a GLB file")
    if version != 2:
        raise InputError(f"glTF {version} is not read; export it as glTF 2.0")
    text, rest = content[20 : 20 + text_length].rstrip(b"\0"), content[20 + text_length : length]
    return text, rest[8 : 8 + int.from_bytes(rest[:4], "little")] if rest[4:8] == b"BIN\0" else None
