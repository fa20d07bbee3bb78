"""The job behind `fewview render`."""

import dataclasses
import functools
import posixpath
from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyarrow as pa

from fewview_data.files.location import Location
from fewview_data.files.source import Source, beside
from fewview_data.fill import Job
from fewview_data.sources import hdf5, scans
from fewview_data.sources.geometry_files import text_up
from fewview_data.sources.geometry_items import find_items
from fewview_data.store.contents import image_key
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry, Item, Row
from fewview_render.codec import encode_depth, encode_image
from fewview_render.geometry import Mesh, PointCloud
from fewview_render.readers import read_geometry
from fewview_render.settings import RenderSettings

if TYPE_CHECKING:
    from fewview_render.render import Scene


def render_job(
    source: Source,
    settings: RenderSettings,
    only: str = "*",
    split_file: str | Location | None = None,
    earlier: Manifest | None = None,
) -> Job:
    """`only` is a pattern for the paths to take, in which * also stands for /.

    `earlier` is the manifest of the store to be filled, if there is one already, or of a run's store.
    """
    up = text_up(source) or (earlier.text_up if earlier else None)
    found = find_items(source, only, split_file, up)
    if earlier:
        settings = settings.continuing(earlier.settings, (item.name for item in found.items))
    manifest = Manifest(
        kind="objects",
        size=(settings.size, settings.size),
        cameras=settings.cameras(),
        depth=settings.depth,
        settings=settings.to_json(),
        classes=found.classes,
        validation_share=0.15,
        text_up=up if (earlier and earlier.text_up) or any(i.payload == up for i in found.items) else None,
    )

    def check_held(entries: Iterable[Entry]) -> None:
        stored = {path for entry in entries for path in entry.side_files}
        scans.require_one_variant(source, sorted({item.files[0] for item in found.items}), sorted(stored))

    return Job(
        source,
        manifest,
        found.items,
        functools.partial(_make_row, source, settings),
        columns={"pose": pa.list_(pa.list_(pa.float64()))},
        notes=found.notes,
        failed=found.failed,
        passed_over=found.passed_over,
        check_held=check_held,
        revision_of=lambda name: max(settings.revision_of(name), hdf5.revision_of(name)),
        activity="Rendering",
        graphics=settings.backend == "pyrender",
    )


def load_scene(source: Source, settings: RenderSettings, item: Item, side_files: list[str]) -> "Scene":
    """The further files that are looked for, such as textures, are added to `side_files`."""
    from fewview_render.render import Scene  # a rerun with nothing to do need not load numba

    return Scene(_geometry(source, settings, item, side_files), item.name, settings)


def _geometry(
    source: Source, settings: RenderSettings, item: Item, side_files: list[str]
) -> Mesh | PointCloud:
    (path,) = item.files

    def read_side_file(name: str) -> bytes:
        """`name` is in the terms of the sample's name, which may lack the source's outer folders."""
        steps = posixpath.relpath(name, posixpath.dirname(item.name) or ".")
        if name.startswith("/") or not (side := beside(path, steps)):
            raise FileNotFoundError(f"{name} lies outside the source")
        side_files.append(side)
        return source.read(side)

    if hdf5.is_hdf5(path):
        side_files.append(path)  # so that the store knows which variant of a data set it holds
        stamp, row = item.payload
        return hdf5.read_cloud(source, path, stamp, row, settings.background_points)
    geometry = read_geometry(source.read(path), item.name, settings, read_side_file)
    geometry.up = item.payload or geometry.up
    return geometry


def _make_row(source: Source, settings: RenderSettings, item: Item) -> Row:
    from fewview_render.render import Scene

    side_files: list[str] = []
    geometry = _geometry(source, settings, item, side_files)
    rendered = Scene(geometry, item.name, settings).render()
    aligned_key = ""
    if settings.pose != "aligned":  # copies of one object get different poses, and only this finds them
        aligned = Scene(geometry, item.name, dataclasses.replace(settings, pose="aligned", depth=False))
        aligned_key = image_key(map(encode_image, aligned.render().images))
    return Row(
        [encode_image(image) for image in rendered.images],
        [encode_depth(depth) for depth in rendered.depths or ()],
        {"pose": rendered.placement.matrix.tolist()},
        tuple(side_files),
        aligned_key=aligned_key,
    )
