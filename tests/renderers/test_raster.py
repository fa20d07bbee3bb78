from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import trimesh

from fewview_base.errors import InputError
from fewview_render import codec
from fewview_render.camera import Camera
from fewview_render.geometry import Mesh
from fewview_render.layouts import LAYOUTS, Layout, View
from fewview_render.placement import object_pose
from fewview_render.raster import draw
from fewview_render.raster.duplicates import distinct_faces
from fewview_render.raster.meshes import MeshPainter
from fewview_render.render import Scene, render_file, require_backend
from fewview_render.settings import UP_AXES, RenderSettings
from fewview_render.shapes import write_shapes


def soup(seed, faces=30):
    return Mesh(np.random.default_rng(seed).normal(size=(3 * faces, 3)), np.arange(3 * faces).reshape(-1, 3))


def views(mesh, **settings):
    return np.stack(Scene(mesh, "object", RenderSettings(size=48, **settings)).render().images)


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


def cropped_silhouette(image):
    shown = (image < 250).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(shown)
    return cv2.resize(shown[top : top + height, left : left + width], (200, 200)) > 0


@pytest.mark.parametrize("layout", LAYOUTS)
def test_views_match_the_published_ones_in_order(toilet, layout):
    ours = render_file(toilet.read_bytes(), toilet.name, RenderSettings(LAYOUTS[layout])).images
    for image, file in zip(ours, sorted((toilet.parent / layout).glob("*.png")), strict=True):
        assert overlap(cropped_silhouette(image), cropped_silhouette(cv2.imread(file, 0))) >= 0.95, file.name


def test_a_square_by_hand():
    """It spans columns 1.5 to 5 and rows 1.5 to 5.5, so it half covers column 5."""
    camera = Camera("0", 8, 8, np.eye(3), np.eye(3), [0, 0, 1])
    corners = [[1.5, 1.5, 0], [5, 1.5, 0], [5, 5.5, 0], [1.5, 5.5, 0]]
    expected = np.zeros((8, 8, 3))
    expected[2:6, 2:5], expected[2:6, 5] = [180, 90, 0], [90, 45, 0]  # 0.3 + 0.6 of its colour
    wound_both_ways, colours = [[0, 1, 2], [0, 3, 2]], np.array([[200, 100, 0]] * 2, np.uint8)
    image = draw(Mesh(corners, wound_both_ways, face_colours=colours), camera, background=(0, 0, 0))
    assert np.array_equal(image, expected)


def test_vertex_colours_are_mixed_in_perspective():
    camera = Camera.looking_at("0", 64, 64, 40, [0, 0, 1], [0, 2, 0])
    corners, reds = [[-9, -3, 0], [9, -3, 0], [0, 7, 0]], np.array([[0, 0, 255], [0, 0, 255], [255, 0, 255]])
    painter = MeshPainter(Mesh(corners, [[0, 1, 2]], vertex_colours=reds))
    image, depth = painter.image(camera)[32:], painter.depth(camera)
    along = camera.back_project(depth)[-32 * 64 :, 1]
    assert (image[..., 0] / image[..., 2]).ravel() == pytest.approx((along + 3) / 10, abs=0.02)


@pytest.mark.parametrize("position", [[0, -9, 3], [0.2, -0.3, 0.1]], ids=["outside", "amid the triangles"])
@pytest.mark.parametrize("seed", range(3))
def test_depth_agrees_with_open3d_ray_casting(open3d, position, seed):
    mesh, camera = soup(seed), Camera.looking_at("0", 90, 60, 110, position, [0, 0.5, 0])
    caster = open3d.t.geometry.RaycastingScene()
    caster.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
    K = camera.K + np.array([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])  # Open3D's pixel centres lie at halves
    extrinsics = np.vstack([np.column_stack([camera.rotation, camera.translation]), [0, 0, 0, 1]])
    truth = caster.cast_rays(caster.create_rays_pinhole(K, extrinsics, 90, 60))["t_hit"].numpy()
    assert np.isfinite(truth).mean() > 0.1
    assert (
        np.isclose(MeshPainter(mesh).depth(camera), np.nan_to_num(truth, posinf=0), atol=1e-3).mean() > 0.999
    )


def test_only_faces_in_the_same_place_are_dropped():
    box = trimesh.creation.box().subdivide().subdivide()  # symmetric coordinates are hard on a weak hash
    twice = np.concatenate([box.faces, box.faces[:, ::-1] + len(box.vertices)]).astype(np.int32)
    assert np.array_equal(distinct_faces(np.concatenate([box.vertices] * 2), twice), box.faces)


def test_a_closed_surface_has_no_cracks():
    sphere = trimesh.creation.icosphere(4)
    assert (
        views(Mesh(sphere.vertices, sphere.faces), layout=LAYOUTS["dodeca20"])[:, 10:38, 10:38].max() <= 230
    )


@pytest.mark.parametrize("pose", ["aligned", "random"])
def test_stored_cameras_depths_and_placement_lead_back_to_the_file(backend, pose):
    sphere = trimesh.creation.icosphere(3, radius=500).apply_translation([7000, -300, 40])
    settings = RenderSettings(size=32, depth=True, pose=pose, backend=backend)
    rendered = Scene(Mesh(sphere.vertices, sphere.faces), "ball", settings).render()
    for camera, depth in zip(settings.cameras(), rendered.depths, strict=True):
        world = camera.back_project(codec.decode_depth(codec.encode_depth(depth)))
        points = trimesh.transform_points(world, np.linalg.inv(rendered.placement.matrix))
        assert len(points) > 600
        assert np.linalg.norm(points - [7000, -300, 40], axis=1) == pytest.approx(499, abs=1.7)


@pytest.mark.parametrize("seed", range(5))
def test_an_object_fills_the_tightest_frame_and_is_never_clipped(seed):
    mesh, settings = soup(seed), RenderSettings(LAYOUTS["dodeca20"], size=48, pose="random")
    scene = Scene(mesh, str(seed), settings)
    placed = trimesh.transform_points(mesh.vertices, scene.placement.matrix)
    assert max(np.abs(camera.project(placed) - 23.5).max() for camera in scene.cameras) == pytest.approx(23)
    images = np.stack(scene.render().images)
    assert (images[:, [0, -1]] == 255).all() and (images[:, :, [0, -1]] == 255).all()


def test_a_needle_seen_end_on_stays_before_the_camera():
    needle = trimesh.creation.box([0.1, 100, 0.1])
    settings = RenderSettings(Layout("one", (View(0, 0),)), size=512)
    assert Scene(Mesh(needle.vertices, needle.faces), "", settings).depth(0).max() == pytest.approx(
        9, abs=0.01
    )


def test_scale_offset_winding_and_unused_vertices_do_not_show():
    mesh = soup(0)
    for vertices in (mesh.vertices * 2.0**-60, mesh.vertices * 1e9 + 1e10, [*mesh.vertices, [99, 0, 0]]):
        assert (views(Mesh(vertices, mesh.faces[:, ::-1])) == views(mesh)).mean() > 0.999


@pytest.mark.parametrize("up", UP_AXES[1:])
def test_the_up_axis_is_turned_to_z_without_mirroring(up):
    pose = object_pose("", "aligned", up)
    assert pose @ np.eye(3)["xyz".index(up[-1])] == pytest.approx([0, 0, -1 if "-" in up else 1])
    assert np.linalg.det(pose) == pytest.approx(1)


def test_random_poses_follow_the_name_and_are_uniform():
    poses = np.stack([object_pose(str(name), "random", "z") for name in range(2000)])
    assert np.array_equal(poses[7], object_pose("7", "random", "z"))
    assert np.abs(poses.mean(axis=0)).max() < 0.05
    assert (poses**2).mean(axis=0) == pytest.approx(np.full((3, 3), 1 / 3), abs=0.03)
    assert object_pose("7", "random-yaw", "y") @ [0, 1, 0] == pytest.approx([0, 0, 1])


def test_pyrender_draws_the_same_picture_from_any_thread(egl):
    with ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(views, soup(1), backend="pyrender").result()
    ours = views(soup(1))
    assert overlap(ours < 250, theirs < 250) > 0.93  # at this size much of it is outline
    assert np.abs(ours.astype(int) - theirs).mean() < 3
    assert theirs.min() >= 0.3 * 255 - 2  # no back of a face is black


def test_demo_shapes_show_their_class_only_through_the_doorway(tmp_path):
    write_shapes(tmp_path, train=4, test=1, seed=0)
    assert len(list(tmp_path.glob("*/train/*.off"))) == 24 and len(list(tmp_path.glob("*/test/*.off"))) == 6
    for quarter, file in enumerate(sorted(tmp_path.glob("block/train/*.off"))):
        images = np.stack(render_file(file.read_bytes(), file.name, RenderSettings(size=64)).images)
        sign_pixels = np.roll((images[:, 28:] < 20).sum(axis=(1, 2)), 1 - 3 * quarter)
        assert sign_pixels[:3].min() > 150 and sign_pixels[4:11].max() == 0


@pytest.mark.parametrize(
    ("device", "devices", "cause"), [("7", [1], "there is no device 7"), ("0", [], "EGL lists none")]
)
def test_a_missing_egl_device_is_not_blamed_on_pyrender(egl, monkeypatch, device, devices, cause):
    monkeypatch.setenv("EGL_DEVICE_ID", device)
    monkeypatch.setattr("pyrender.platforms.egl.query_devices", lambda: devices)
    with ThreadPoolExecutor(1) as pool, pytest.raises(InputError, match=f"no EGL device.*{cause}") as caught:
        pool.submit(require_backend, RenderSettings(backend="pyrender")).result()
    assert "pip install" not in str(caught.value)
