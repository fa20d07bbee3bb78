"""The pyrender back end: headless on EGL, with filtered textures."""

import os
import threading
from functools import cache
from typing import Any

import numpy as np

from fewview_render.camera import Camera
from fewview_render.geometry import Mesh
from fewview_render.optional import import_optional, missing
from fewview_render.raster.meshes import MeshPainter
from fewview_render.raster.shading import AMBIENT, DIFFUSE

_GAMMA = 2.2  # pyrender lights in linear colour, and encodes with this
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
            os.environ.setdefault("EGL_DEVICE_ID", _device())
            _thread.renderer = pyrender.OffscreenRenderer(1, 1)
        except Exception as error:  # EGL's failures arrive as half a dozen unrelated types
            raise missing("pyrender", error) from error
    return _thread.renderer


def _device() -> str:
    """The worker's GPU, which Ray names in a variable that EGL ignores, or else Mesa, which comes last."""
    from pyrender.platforms.egl import query_devices

    gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0]
    return gpu if gpu.isdigit() else str(len(query_devices()) - 1)


class OpenGLPainter:
    def __init__(self, raster: MeshPainter) -> None:
        pyrender = _pyrender()
        self._coloured = raster.coloured
        # OpenGL's depth is that of one off-centre sample, which would back-project askew.
        self.depth = raster.depth
        self._scene = pyrender.Scene(bg_color=[1.0, 1.0, 1.0, 1.0], ambient_light=[AMBIENT**_GAMMA] * 3)
        self._scene.add(pyrender.Mesh(_primitives(raster.mesh, raster.normals.T)))
        # The rasteriser's brightness where a surface faces the light, and where it is edge on.
        headlight = np.pi * ((AMBIENT + DIFFUSE) ** _GAMMA - AMBIENT**_GAMMA)
        self._eye = pyrender.Node(
            camera=pyrender.IntrinsicsCamera(1, 1, 0, 0, znear=1, zfar=100),
            light=pyrender.DirectionalLight(intensity=headlight),
        )
        self._scene.add_node(self._eye)

    def image(self, camera: Camera) -> np.ndarray:
        lens, renderer = self._eye.camera, context()
        lens.fx, lens.fy = camera.K[0, 0], camera.K[1, 1]
        lens.cx, lens.cy = camera.K[:2, 2] + 0.5  # OpenGL's pixel centres lie at halves
        self._scene.set_pose(self._eye, opengl_pose(camera))
        renderer.viewport_width, renderer.viewport_height = camera.width, camera.height
        image, _ = renderer.render(self._scene)
        return image.copy() if self._coloured else image[..., 0].copy()


def opengl_pose(camera: Camera) -> np.ndarray:
    """Camera to world [4, 4], for a camera that looks along -z with y up."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = camera.rotation.T * [1, -1, -1], camera.position
    return pose


def _primitives(mesh: Mesh, normals: np.ndarray) -> list[Any]:
    """One per texture. Each face is given twice, back to back, as pyrender lights only the front of one."""
    pyrender = _pyrender()
    image_of_face = mesh.textures.of_face if mesh.textures else np.full(len(mesh.faces), -1)
    primitives = []
    for image in np.unique(image_of_face):
        chosen = np.flatnonzero(image_of_face == image)
        corners = np.concatenate([mesh.faces[chosen], mesh.faces[chosen, ::-1]]).ravel()
        colours = np.ones((len(corners), 4), np.float32)
        if mesh.vertex_colours is not None:
            colours[:, :3] *= mesh.vertex_colours[corners] / 255
        if mesh.face_colours is not None:
            colours[:, :3] *= mesh.face_colours[np.tile(chosen, 2).repeat(3)] / 255
        texture = uv = None
        if mesh.textures and image >= 0:
            # With an alpha channel, rows of any width meet OpenGL's alignment of four bytes.
            pixels = np.pad(mesh.textures.images[image], [(0, 0), (0, 0), (0, 1)], constant_values=255)
            texture, uv = pyrender.Texture(source=pixels, source_channels="RGBA"), mesh.textures.uv[corners]
        primitives.append(
            pyrender.Primitive(
                positions=mesh.vertices[corners],
                normals=np.concatenate([normals[chosen], -normals[chosen]]).repeat(3, axis=0),
                texcoord_0=uv,
                color_0=colours**_GAMMA,
                material=pyrender.MetallicRoughnessMaterial(baseColorTexture=texture, metallicFactor=0.0),
            )
        )
    return primitives
