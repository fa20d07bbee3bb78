"""Giving each point of a cloud the disc of surface that it stands for: a normal and a radius."""

import numpy as np

from fewview_render.geometry import PointCloud
from fewview_render.optional import import_optional

NEIGHBOURS = 10
NORMAL_NEIGHBOURS = 20  # fewer make sparse clouds of thin-walled objects speckled
MAX_ANCHORS = 8192
"""In a larger cloud only this many points are measured, and the others take after the nearest of them."""
OVERLAP = 0.62
"""A disc's radius over that of its neighbourhood: randomly sampled points then cover 97% of a surface."""


def estimate_surfels(cloud: PointCloud) -> tuple[np.ndarray, np.ndarray]:
    """Unit normals [N, 3], and radii [N] in the cloud's own units."""
    open3d = import_optional("open3d")
    points = cloud.vertices - cloud.vertices[0]  # far from the origin, covariances lose their digits
    extent = np.abs(points).max() or 1.0
    points /= extent
    sample = points
    if len(points) > MAX_ANCHORS:
        # Steps of the golden ratio fall in with no scan line's period.
        sample = points[(np.arange(MAX_ANCHORS) * (np.sqrt(5) - 1) / 2 % 1 * len(points)).astype(int)]
    # Clouds are often padded to a fixed size by repeating points, which would pass for a fine spacing.
    anchors = sample[np.unique((sample * [1, np.e, np.pi]).sum(axis=1), return_index=True)[1]]

    search = open3d.core.nns.NearestNeighborSearch(open3d.core.Tensor(anchors))
    search.knn_index()
    squares = search.knn_search(open3d.core.Tensor(anchors), min(NEIGHBOURS, len(anchors)))[1].numpy()
    radii = OVERLAP * np.sqrt(squares[:, -1] * len(sample) / len(points))
    radii = np.minimum(radii, min(1.5 * np.median(radii), 0.1))  # a stray point is no large surface
    nearest = search.knn_search(open3d.core.Tensor(points), 1)[0].numpy()[:, 0]

    normals = _unit(cloud.normals)
    if normals is None:
        measured = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(anchors))
        measured.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(NORMAL_NEIGHBOURS))
        normals = np.asarray(measured.normals)[nearest]
    return normals, radii[nearest] * extent


def _unit(normals: np.ndarray | None) -> np.ndarray | None:
    """None unless every normal has a direction: scanners write zeros or NaN for those they lack."""
    if normals is None or not np.isfinite(normals).all():
        return None
    lengths = np.hypot.reduce(normals, axis=1, dtype=np.float64, keepdims=True)
    return normals / lengths if lengths.all() else None
