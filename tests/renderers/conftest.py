import base64
import io
import json
import struct
from types import MappingProxyType

import numpy as np
import pytest
from PIL import Image

from fewview_base.errors import WorkError
from fewview_render import opengl
from fewview_render.layouts import Layout, View
from fewview_render.render import render_file
from fewview_render.settings import RenderSettings


@pytest.fixture
def egl():
    try:
        opengl.context()
    except WorkError as error:
        pytest.skip(str(error))


@pytest.fixture(params=["raster", "pyrender"])
def backend(request):
    if request.param == "pyrender":
        request.getfixturevalue("egl")
    return request.param


@pytest.fixture
def toilet(shared_data):
    return shared_data("reference-views") / "toilet_0347.off"


class Gltf:
    """Writes a glTF file piece by piece. Each method returns the number of what it added."""

    TYPES = MappingProxyType({"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125})

    def __init__(self):
        self.json, self.buffer = {"asset": {"version": "2.0"}}, b""

    def add(self, kind, **entry):
        self.json.setdefault(kind, []).append(entry)
        return len(self.json[kind]) - 1

    def view(self, content, **more):
        start, self.buffer = len(self.buffer), self.buffer + content + bytes(-len(content) % 4)
        return self.add("bufferViews", buffer=0, byteOffset=start, byteLength=len(content), **more)

    def accessor(self, values, dtype="float32", gap=0, **more):
        """Each row is followed by `gap` unused bytes, as where attributes are interleaved."""
        rows = np.asarray(values).astype(dtype).reshape(len(values), -1)
        stride = {"byteStride": rows[0].nbytes + gap} if gap else {}
        view = self.view(bytes(gap) + b"".join(row.tobytes() + b"\x7f" * gap for row in rows), **stride)
        kind = {1: "SCALAR", 16: "MAT4"}.get(rows.shape[1], f"VEC{rows.shape[1]}")
        layout = {"type": kind, "componentType": self.TYPES.get(dtype, 5126), "count": len(rows)}
        return self.add("accessors", bufferView=view, byteOffset=gap, **layout, **more)

    def texture(self, pixels, **sampler):
        image = self.add("images", bufferView=self.view(encoded_png(pixels)), mimeType="image/png")
        return self.add("textures", source=image, sampler=self.add("samplers", **sampler))

    def glb(self):
        text = json.dumps({**self.json, "buffers": [{"byteLength": len(self.buffer)}]}).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I4s", len(text), b"JSON") + text
        chunks += struct.pack("<I4s", len(self.buffer), b"BIN") + self.buffer
        return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks

    def text(self, uri=None):
        uri = uri or f"data:application/octet-stream;base64,{base64.b64encode(self.buffer).decode()}"
        return json.dumps({**self.json, "buffers": [{"byteLength": len(self.buffer), "uri": uri}]}).encode()


def encoded_png(pixels):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels, np.uint8)).save(file, "PNG")
    return file.getvalue()


@pytest.fixture
def gltf():
    return Gltf()


@pytest.fixture
def png():
    return encoded_png


@pytest.fixture
def front():
    """Draws a file, with y up, from +z. A surface that faces the camera shows 0.9 of its colour."""

    def draw(content, name, files=None, **options):
        settings = RenderSettings(Layout("front", (View(0, 0),)), 32, **{"up": "y"} | options)
        image = render_file(content, name, settings, (files or {}).__getitem__).images[0]
        return np.broadcast_to(np.atleast_3d(image), (32, 32, 3)).astype(int)

    return draw
