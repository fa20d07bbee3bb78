"""The job behind `fewview render`."""

import dataclasses
import fnmatch
import functools
import posixpath
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.files.source import Source, beside, composed
from fewview_data.fill import Job
from fewview_data.sources import scans
from fewview_data.sources.folders import classes_of, folder_notes, locate
from fewview_data.store.contents import image_key
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Failure, Item, Row
from fewview_render.codec import encode_depth, encode_image
from fewview_render.geometry import Mesh, PointCloud
from fewview_render.readers import read_geometry
from fewview_render.readers.scanobjectnn import CLASSES, scan_cloud
from fewview_render.settings import SUFFIXES, RenderSettings

if TYPE_CHECKING:
    from fewview_render.render import Scene

SPLIT_FILE = "main_split.txt"


def render_job(
    source: Source,
    settings: RenderSettings,
    only: str = "*",
    split_file: Location | None = None,
    earlier: Manifest | None = None,
) -> Job:
    """`only` is a pattern for the paths to take, in which * also stands for /.

    `earlier` is the manifest of the store to be filled, if there is one already.
    """
    offered = [path for path in source.files if fnmatch.fnmatchcase(path, only)]
    every_path = _geometry_files(list(source.files))
    paths = [path for path in every_path if fnmatch.fnmatchcase(path, only)]
    containers = [path for path in offered if path.lower().endswith(scans.HDF5_SUFFIXES)]
    if not paths and not containers:
        raise InputError(
            f"{source.root} holds no mesh or point cloud ({' '.join(sorted(SUFFIXES))} .h5)"
            + (f" whose path fits {only!r}" if only != "*" else ". For images, use `fewview prepare`.")
        )
    scans.require_one_variant(source, containers)

    # The whole source says what its folders mean, so that a filter changes no name and no class.
    located = dict(zip(every_path, locate(every_path), strict=True))
    places = [located.pop(path) for path in paths]
    passed_over = {place.name for place in located.values()} | {
        composed(posixpath.basename(path))
        for path in source.files
        if path.lower().endswith(scans.HDF5_SUFFIXES)
    } - {composed(posixpath.basename(path)) for path in containers}
    listed = _split_file(source, paths, split_file)
    if listed:
        places = scans.apply_split_file(places, *listed)
    items = [place.item([path]) for place, path in zip(places, paths, strict=True)]
    failed = []
    for path in containers:
        try:
            objects = scans.hdf5_places(source, path)
        except (InputError, OSError) as error:
            failed.append(Failure(source.describe(path), str(error)))
            continue
        places += objects
        items += [place.item([path], (source.stamp(path), row)) for row, place in enumerate(objects)]

    classes = classes_of(places)
    is_scanobjectnn = (listed or containers) and set(classes) <= set(CLASSES)
    if earlier:
        settings = settings.continuing(earlier.settings, (item.name for item in items))
    manifest = Manifest(
        kind="objects",
        size=(settings.size, settings.size),
        cameras=settings.cameras(),
        depth=settings.depth,
        settings=settings.to_json(),
        classes=list(CLASSES) if is_scanobjectnn else classes,
        validation_share=0.15,
    )
    return Job(
        source,
        manifest,
        items,
        functools.partial(_make_row, source, settings),
        columns={"pose": pa.list_(pa.list_(pa.float64()))},
        notes=folder_notes(places),
        failed=failed,
        passed_over=frozenset(passed_over),
        revision_of=settings.revision_of,
        activity="Rendering",
        graphics=settings.backend == "pyrender",
    )


def _geometry_files(paths: Sequence[str]) -> list[str]:
    gltf_folders = {posixpath.dirname(path) for path in paths if path.lower().endswith(".gltf")}

    def is_object(path: str) -> bool:
        suffix = posixpath.splitext(path)[1].lower()
        is_buffer = suffix == ".bin" and posixpath.dirname(path) in gltf_folders
        return suffix in SUFFIXES and not is_buffer and not scans.is_scan_extra(path)

    return [path for path in paths if is_object(path)]


def _split_file(
    source: Source, paths: Sequence[str], given: Location | None
) -> tuple[dict[str, tuple[str, str]], str] | None:
    """The split file's content and name: the one given, or else the published one beside .bin files."""
    if given:
        if not given.info().is_file or not paths:
            raise InputError(f"{given}: no such file" if paths else "HDF5 files take no split file")
        return scans.read_split_file(given.read_bytes(), str(given)), str(given)
    found = [path for path in source.files if posixpath.basename(path).lower() == SPLIT_FILE]
    if found and any(path.lower().endswith(".bin") for path in paths):
        name = source.describe(found[0])
        return scans.read_split_file(source.read(found[0]), name), name
    return None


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

    if item.payload:
        return scan_cloud(*scans.hdf5_object(source, path, *item.payload), settings.background_points)
    return read_geometry(source.read(path), item.name, settings, read_side_file)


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
