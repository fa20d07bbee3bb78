"""Stores, meshes, photographs and a rig's folders as samples. They are found as `render` and `prepare` do."""

import re
from collections.abc import Mapping
from functools import cache, partial

import numpy as np

from fewview.prediction.samples import Sample, SampleSource, store_samples
from fewview_base.errors import InputError
from fewview_data.files.location import Location, Where
from fewview_data.files.source import Source
from fewview_data.rigs.frames.reader import ViewReader
from fewview_data.rigs.known_rig import open_recordings
from fewview_data.rigs.site import is_rig
from fewview_data.sources.geometry_files import has_text_clouds
from fewview_data.sources.hdf5 import HDF5_SUFFIXES
from fewview_data.sources.levels import Scale
from fewview_data.sources.listings import IGNORE
from fewview_data.sources.photo_sets import PhotoSet, find_sets, view_names
from fewview_data.sources.photos import IMAGE_SUFFIXES, stored_photo
from fewview_data.sources.rendering import load_scene, render_job
from fewview_data.store import Store
from fewview_data.store.manifest import MANIFEST, Manifest
from fewview_render.codec import decode_image
from fewview_render.settings import SUFFIXES, RenderSettings


def open_samples(
    where: Where, manifest: Manifest, split: str = "all", up: str | None = None, every: int = 1
) -> SampleSource:
    """`manifest` is that of the run's store. `up` replaces its up axis for meshes and clouds."""
    location = Location.of(where)
    if every < 1 or (every > 1 and manifest.kind != "frames"):
        raise InputError(f"every {every}: give 1 or more, and only for a rig, whose frames follow each other")
    if location.is_dir() and (location / MANIFEST).exists():
        store = Store.open(location)
        return store_samples(store, manifest, store.split(split)[::every])
    source = Source.open(location)
    if split != "all":
        raise InputError(f"{location} is not a store, so it has no split {split!r}")
    if manifest.kind == "frames":
        return _frames(source, manifest, every)
    if is_rig(source):
        raise InputError(
            f"{location} does not match the run: it is a camera rig, and the run classifies objects"
        )
    has_shapes = any(path.lower().endswith((*SUFFIXES, *HDF5_SUFFIXES)) for path in source.files)
    if has_shapes or (not _images(source) and has_text_clouds(source)):
        if "layout" in manifest.settings:
            return _meshes(source, manifest, up)
        if not _images(source):
            raise InputError(
                f"{location}: the run was trained on images, so it has no cameras to render with"
            )
    if not _images(source):
        raise InputError(f"{location} is not a store, and holds no mesh, point cloud or image")
    return _photographs(source, manifest)


def _meshes(source: Source, manifest: Manifest, up: str | None) -> SampleSource:
    from fewview_render.render import Scene, require_backend

    settings = RenderSettings.from_json(manifest.settings | ({"up": up} if up else {}))
    require_backend(settings)
    job = render_job(source, settings, split_file=IGNORE, earlier=manifest)

    def sample(number: int) -> Sample:
        if number >= len(job.items):
            failure = job.failed[number - len(job.items)]
            return _refused(failure.path, failure.reason)

        @cache
        def scene() -> Scene | Exception:
            try:
                return load_scene(source, settings, job.items[number], [])
            except Exception as error:
                # The error is cached, or the file would be parsed again for every camera.
                return error

        def capture(camera: int) -> np.ndarray:
            if isinstance(loaded := scene(), Exception):
                raise loaded
            return loaded.image(camera)

        return Sample(job.items[number].name, capture, threaded=not job.graphics)

    return SampleSource(len(job.items) + len(job.failed), sample)


def _frames(source: Source, manifest: Manifest, every: int) -> SampleSource:
    """A video is decoded only where its camera is asked for, from the keyframe before."""
    frames = open_recordings(source, manifest)
    numbers = frames.every(every)
    expected = [view for frame in numbers for view in frames.views(frame)]
    scale = Scale.for_run(source, [view for view in expected if isinstance(view, str)], manifest)
    reader = ViewReader(source, expected, scale)

    def sample(number: int) -> Sample:
        frame = numbers[number]
        views = frames.views(frame)
        cameras = [camera for camera, view in enumerate(views) if view]
        time = frames.time(frame)
        return Sample(str(frame), lambda camera: reader.read(views[camera]), cameras, frame=frame, time=time)

    return SampleSource(len(numbers), sample)


def _photographs(source: Source, manifest: Manifest) -> SampleSource:
    sets, _ = find_sets(_images(source), manifest.ordered)
    if all(photos.problem and "/" not in photos.path for photos in sets):
        sets = [PhotoSet(source.root.name, _images(source))]  # The folder holds a single object.
    scale = Scale.for_run(source, _images(source), manifest)

    def capture(files: Mapping[int, str], camera: int) -> np.ndarray:
        return decode_image(stored_photo(source.read(files[camera]), files[camera], manifest.size, scale))

    def sample(number: int) -> Sample:
        photos = sets[number]
        if photos.problem:
            return _refused(photos.path, photos.problem)
        if (cameras := _cameras_of(photos, manifest)) is None:
            return _refused(
                photos.path,
                f"has {len(photos.files)} images for the run's {manifest.camera_count} cameras, and their "
                f"names do not say which they are from ({', '.join(manifest.camera_names[:3])}, …)",
            )
        files = dict(zip(cameras, photos.files, strict=False))
        return Sample(photos.path, partial(capture, files), list(files))

    return SampleSource(len(sets), sample)


def _cameras_of(photos: PhotoSet, manifest: Manifest) -> list[int] | None:
    """By name where the names are the run's, and else by order where no view is missing."""
    cameras = list(range(manifest.camera_count))
    if not manifest.ordered:
        return cameras
    by_name = {name: camera for camera in cameras for name in (f"v{camera + 1:03}", f"v{camera + 1}")}
    by_name |= {name.casefold(): camera for camera, name in enumerate(manifest.camera_names)}
    # Views that `find_sets` only counted would pass for the names of rendered cameras.
    counted = all(view.isdigit() for view in photos.views)
    own = view_names(photos)
    # Whatever the object is called, a file's name may end with its camera's. A bare number could be anything.
    worded = sorted((name for name in by_name if not name.isdigit()), key=len, reverse=True)
    endings = [
        next((end for end in worded if re.search(rf"(^|[\W_]){re.escape(end)}$", name)), name) for name in own
    ]
    for names in [own, endings] if counted else [photos.views, own, endings]:
        if by_name.keys() >= set(names) and len(set(names)) == len(names):
            return [by_name[name] for name in names]
    return cameras if len(photos.files) == len(cameras) else None


def _images(source: Source) -> list[str]:
    return [path for path in source.files if path.lower().endswith(IMAGE_SUFFIXES)]


def _refused(name: str, problem: str) -> Sample:
    return Sample(name, lambda camera: None, [], problem=problem)
