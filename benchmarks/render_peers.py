"""The usual scripts that fewview's renderer is measured against: a file to a PNG per camera.

They get the same cameras, keep one OpenGL context, and do no work that such a script could leave out.
Run the pyrender and the Open3D one in separate processes.
"""

import io
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from fewview_render import opengl
from fewview_render.camera import Camera


def pyrender_views(path: Path, cameras: list[Camera]) -> list[bytes]:
    """trimesh + pyrender + Pillow."""
    opengl.context()
    import pyrender

    return _draw(pyrender.Mesh.from_trimesh(_load(path), smooth=False), cameras)


def pyrender_point_views(path: Path, cameras: list[Camera], point_size: float) -> list[bytes]:
    """numpy + pyrender + Pillow: unshaded squares of `point_size` pixels, with no normals to estimate."""
    opengl.context().point_size = point_size
    import pyrender

    points = _normalised(np.load(path))
    return _draw(pyrender.Mesh.from_points(points, colors=np.full_like(points, 0.5)), cameras)


def open3d_views(path: Path, cameras: list[Camera]) -> list[bytes]:
    """trimesh + Open3D ray casting + Pillow, with one ray a pixel."""
    import open3d

    mesh, scene = _load(path), open3d.t.geometry.RaycastingScene()
    scene.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    views = []
    for camera in cameras:
        extrinsics = np.vstack([np.column_stack([camera.rotation, camera.translation]), [0, 0, 0, 1]])
        hits = scene.cast_rays(scene.create_rays_pinhole(camera.K, extrinsics, camera.width, camera.height))
        shade = 0.3 + 0.6 * np.abs(hits["primitive_normals"].numpy() @ camera.rotation[2].astype(np.float32))
        grey = (np.where(np.isfinite(hits["t_hit"].numpy()), shade, 1) * 255).astype(np.uint8)
        views.append(_png(Image.fromarray(grey).convert("RGB")))
    return views


def _load(path: Path) -> trimesh.Trimesh:
    mesh = trimesh.load_mesh(path)
    mesh.vertices = _normalised(mesh.vertices)
    return mesh


def _normalised(points: np.ndarray) -> np.ndarray:
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    return points / np.linalg.norm(points, axis=1).max()


def _draw(mesh: object, cameras: list[Camera]) -> list[bytes]:
    import pyrender

    renderer, first = opengl.context(), cameras[0]
    renderer.viewport_width, renderer.viewport_height = first.width, first.height
    scene = pyrender.Scene(bg_color=[1.0, 1.0, 1.0], ambient_light=[0.3] * 3)
    scene.add(mesh)
    lens = pyrender.PerspectiveCamera(yfov=2 * np.arctan(first.height / 2 / first.K[1, 1]))
    eye = pyrender.Node(camera=lens, light=pyrender.DirectionalLight(intensity=2))
    scene.add_node(eye)
    views = []
    for camera in cameras:
        scene.set_pose(eye, opengl.opengl_pose(camera))
        views.append(_png(Image.fromarray(renderer.render(scene)[0])))
    return views


def _png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()
