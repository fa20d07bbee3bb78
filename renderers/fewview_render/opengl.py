"""The pyrender back end: headless on EGL, with filtered textures."""

import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from fewview_base.errors import WorkError, failure_reason
from fewview_render.camera import Camera
from fewview_render.geometry import OPAQUE, Wrap
from fewview_render.optional import import_optional
from fewview_render.raster.meshes import MeshPainter
from fewview_render.raster.shading import AMBIENT, DIFFUSE

_SHADERS = Path(__file__).with_name("shaders")
_WRAPS = {Wrap.REPEAT: 10497, Wrap.CLAMP: 33071, Wrap.MIRROR: 33648}
_NEAREST, _LINEAR = 9728, 9729
_LIGHT = (AMBIENT, AMBIENT + DIFFUSE, 1.0)
"""On a face seen edge on and head on, and 1 / gamma."""
_PYRENDER_LIGHT = (AMBIENT, 0.874, 1 / 2.2)
"""What pyrender's own shaders came to, which runs from before 0.3.0 were trained on."""
_thread = threading.local()


@cache
def _pyrender() -> Any:
    os.environ["PYOPENGL_PLATFORM"] = "egl"
    np.infty = np.inf  # type: ignore[attr-defined]  # pyrender 0.1.45 uses it, and NumPy 2 removed it
    return import_optional("pyrender")


def context() -> Any:
    """The offscreen renderer of this thread; pyrender never releases a context to another."""
    if not hasattr(_thread, "renderer"):
        pyrender = _pyrender()
        try:
            os.environ["EGL_DEVICE_ID"] = _device()
            renderer = pyrender.OffscreenRenderer(1, 1)
        except Exception as error:  # EGL's failures arrive as half a dozen unrelated types
            raise WorkError(
                f"pyrender is installed, but has no EGL device to draw on ({failure_reason(error):.200}). "
                "Install the GPU driver's EGL library, or libegl1 and libgl1-mesa-dri to draw on the CPU, "
                "or use --backend raster."
            ) from error
        # pyrender's own shaders light in linear colour, and one side only. It has no public way to others.
        renderer._renderer._program_cache.shader_dir = str(_SHADERS)
        _thread.renderer = renderer
    return _thread.renderer


def _device() -> str:
    """The worker's GPU, which Ray names in a variable that EGL ignores, or else Mesa, which comes last."""
    from pyrender.platforms.egl import query_devices

    if not (count := len(query_devices())):
        raise WorkError("EGL lists none")
    gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0]
    device = os.environ.get("EGL_DEVICE_ID", gpu if gpu.isdigit() else str(count - 1))
    if not device.isdigit() or int(device) >= count:
        raise WorkError(f"EGL lists {count}, so there is no device {device}; EGL_DEVICE_ID chooses one")
    return device


class OpenGLPainter:
    def __init__(self, raster: MeshPainter, revision: int) -> None:
        pyrender = _pyrender()
        self._coloured = raster.coloured
        # OpenGL's depth is that of one off-centre sample, which would back-project askew.
        self.depth = raster.depth
        self._scene = pyrender.Scene(bg_color=[1.0, 1.0, 1.0, 1.0])
        self._scene.add(pyrender.Mesh(_primitives(raster, revision)))
        # Placed objects lie from 9 to 15 away. A tight range keeps the setback of a face above rounding.
        self._eye = self._scene.add(pyrender.IntrinsicsCamera(1, 1, 0, 0, znear=8, zfar=16))

    def image(self, camera: Camera) -> np.ndarray:
        lens, renderer = self._eye.camera, context()
        lens.fx, lens.fy = camera.K[0, 0], camera.K[1, 1]
        lens.cx, lens.cy = camera.K[:2, 2] + 0.5  # OpenGL's pixel centres lie at halves
        self._scene.set_pose(self._eye, opengl_pose(camera))
        renderer.viewport_width, renderer.viewport_height = camera.width, camera.height
        image, _ = renderer.render(self._scene, _pyrender().RenderFlags.FLAT)
        return image.copy() if self._coloured else image[..., 0].copy()


def opengl_pose(camera: Camera) -> np.ndarray:
    """Camera to world [4, 4], for a camera that looks along -z with y up."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = camera.rotation.T * [1, -1, -1], camera.position
    return pose


def _primitives(raster: MeshPainter, revision: int) -> list[Any]:
    """One per texture, in the terms of our shaders."""
    pyrender, mesh = _pyrender(), raster.mesh
    light, magnify = (_LIGHT, _NEAREST) if revision else (_PYRENDER_LIGHT, _LINEAR)
    image_of_face = mesh.textures.of_face if mesh.textures else np.full(len(mesh.faces), -1)
    primitives = []
    for image in np.unique(image_of_face):
        chosen = np.flatnonzero(image_of_face == image)
        corners, face_of = mesh.faces[chosen].ravel(), chosen.repeat(3)
        colours = np.ones((len(corners), 4), np.float32)
        cutoff_and_setback = np.tile([OPAQUE, raster.setback], (len(corners), 1))
        if mesh.vertex_colours is not None:
            colours[:, :3] *= mesh.vertex_colours[corners] / 255
        if mesh.face_colours is not None:
            colours[:, :3] *= mesh.face_colours[face_of] / 255
        if mesh.transparency:
            colours[:, 3] = mesh.transparency.opacity[corners].clip(0, 1)
            cutoff_and_setback[:, 0] = mesh.transparency.cutoffs[face_of]
        pixels, uv, wrap = np.full((1, 1, 4), 255, np.uint8), np.zeros((len(corners), 2)), (Wrap.REPEAT,) * 2
        if mesh.textures and image >= 0:
            pixels, uv, wrap = (
                mesh.textures.images[image],
                mesh.textures.uv[corners],
                mesh.textures.wraps[image],
            )
        sampler = pyrender.Sampler(magFilter=magnify, wrapS=_WRAPS[wrap[0]], wrapT=_WRAPS[wrap[1]])
        material = pyrender.MetallicRoughnessMaterial(
            baseColorTexture=pyrender.Texture(sampler=sampler, source=pixels, source_channels="RGBA"),
            emissiveFactor=light,
            doubleSided=True,
        )
        primitives.append(
            pyrender.Primitive(
                positions=mesh.vertices[corners],
                normals=raster.normals.T[face_of],
                texcoord_0=uv,
                texcoord_1=cutoff_and_setback,
                color_0=colours,
                material=material,
            )
        )
    return primitives
