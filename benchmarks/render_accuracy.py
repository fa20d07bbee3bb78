"""The renderer against independent truth, on real meshes.

python benchmarks/render_accuracy.py DATA

DATA holds the unpacked modelnet10 and reference-views.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import trimesh
from common import spread
from render_mesh import DODECA, RING, apart

from fewview_render.readers.off import read_off
from fewview_render.render import Scene, render_file


def overlap(one: np.ndarray, other: np.ndarray) -> float:
    return (one & other).sum() / (one | other).sum()


def cropped_silhouette(image: np.ndarray) -> np.ndarray:
    shown = (image < 250).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(shown)
    return cv2.resize(shown[top : top + height, left : left + width], (200, 200)) > 0


def published_views(data: Path) -> None:
    folder = data / "reference-views"
    for settings in (RING, DODECA):
        ours = render_file((folder / "toilet_0347.off").read_bytes(), "toilet.off", settings).images
        theirs = [cv2.imread(file, 0) for file in sorted((folder / settings.layout.name).glob("*.png"))]
        scores = [overlap(*map(cropped_silhouette, pair)) for pair in zip(ours, theirs, strict=True)]
        print(f"{settings.layout.name}: least overlap {min(scores):.3f}, mean {np.mean(scores):.3f}")


def ray_caster(data: Path) -> None:
    import open3d

    errors, disputed = [], 0
    for file in [data / "reference-views/toilet_0347.off", *spread(data / "modelnet10", "*.off", 19)]:
        ours, mesh = Scene.load(file.read_bytes(), file.name, RING), trimesh.load_mesh(file, process=False)
        mesh.apply_transform(ours.placement.matrix)
        caster = open3d.t.geometry.RaycastingScene()
        caster.add_triangles(mesh.vertices.astype(np.float32), mesh.faces.astype(np.uint32))
        for number, camera in enumerate(ours.cameras):
            directions = camera.back_project(np.ones((camera.height, camera.width))) - camera.position
            rays = np.hstack(np.broadcast_arrays(camera.position, directions), dtype=np.float32)
            truth, depth = caster.cast_rays(rays)["t_hit"].numpy(), ours.depth(number).ravel()
            disputed += (np.isfinite(truth) != (depth > 0)).sum()
            errors.append(np.abs(truth - depth)[np.isfinite(truth) & (depth > 0)])
    error = np.concatenate(errors)
    print(
        f"Depth against Open3D, {len(error):,} pixels: median error {np.median(error):.1e} units, "
        f"{(error > 1e-3).sum()} over 0.001, and {disputed} more that only one of the two hits"
    )


def back_ends(data: Path) -> None:
    scores = []
    for file in spread(data / "modelnet10", "*.off", 50):
        views = [
            np.stack(render_file(file.read_bytes(), file.name, replace(RING, backend=backend)).images) < 250
            for backend in ("raster", "pyrender")
        ]
        scores.append(overlap(*views))
    print(f"The two back ends, 50 meshes: least overlap {min(scores):.3f}, mean {np.mean(scores):.3f}")


def off_reader(data: Path) -> None:
    files, equal = sorted((data / "modelnet10").rglob("*.off")), 0
    for file in files:
        ours, theirs = read_off(file.read_bytes()), trimesh.load_mesh(file, process=False)
        equal += np.array_equal(ours.faces, theirs.faces) and np.array_equal(ours.vertices, theirs.vertices)
    print(f"OFF reader against trimesh: {equal:,} of {len(files):,} meshes are equal to the last bit")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    for check in (published_views, ray_caster, back_ends, off_reader):
        apart(check, parser.parse_args().data)
