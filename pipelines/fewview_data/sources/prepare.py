"""The job behind `fewview prepare` for folders of images."""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import replace

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.files.source import Source
from fewview_data.fill import Job
from fewview_data.sources.camera_folders import refuse_camera_folders
from fewview_data.sources.folders import Place, classes_of, folder_notes, locate, split_of
from fewview_data.sources.levels import Scale
from fewview_data.sources.listings import Listing
from fewview_data.sources.photo_sets import find_sets
from fewview_data.sources.photos import IMAGE_SUFFIXES, photo_size, stored_photo
from fewview_data.store.contents import view_hash
from fewview_data.store.manifest import Levels, Manifest
from fewview_data.store.samples import Failure, Item, Row

DEFAULT_SIZE = (224, 224)
LARGEST_KEPT_SIDE = 1024
SIZE_SAMPLE = 64


def photo_job(
    source: Source,
    size: tuple[int, int] | None = None,
    ordered: bool = True,
    split_file: str | Location | None = None,
    levels: Levels | None = None,
    earlier: Manifest | None = None,
) -> Job:
    """`earlier` is the manifest of the store to be filled, if there is one already."""
    paths = [path for path in source.files if path.lower().endswith(IMAGE_SUFFIXES)]
    if not paths:
        raise InputError(
            f"{source.root} holds neither a camera rig nor images ({' '.join(IMAGE_SUFFIXES)}). "
            "For meshes and point clouds, use `fewview render`."
        )
    if ordered:
        refuse_camera_folders(str(source.root), paths)
    found, cameras = find_sets(paths, ordered)
    sets = [photos for photos in found if not photos.problem]
    places = locate([photos.path for photos in sets])
    places = [replace(place, group=photos.group) for place, photos in zip(places, sets, strict=True)]
    listing = Listing.find(source, split_file, set(paths))
    places, notes = listing.apply(places, [[one.path, *one.files] for one in sets])
    _require_whole_groups([place for place, photos in zip(places, sets, strict=True) if photos.group])
    numbers = {name: number for number, name in enumerate(cameras)}
    items = [
        place.item(photos.files, ([numbers[view] for view in photos.views], len(cameras)))
        for photos, place in zip(sets, places, strict=True)
    ]
    size = size or _own_size(source, paths)
    scale = Scale.for_store(source, paths, earlier, levels)
    manifest = Manifest(
        kind="objects",
        size=size,
        cameras=cameras,
        ordered=ordered,
        settings={"source": "images"},
        classes=classes_of(places),
        validation_share=0.15,
        levels=scale.manifest_levels,
    )
    failed = [Failure(source.describe(photos.path), photos.problem) for photos in found if photos.problem]
    make = functools.partial(_make_row, source, size, scale)
    return Job(
        source, manifest, items, make, notes=[*notes, *folder_notes(places), *scale.notes()], failed=failed
    )


def _require_whole_groups(places: Sequence[Place]) -> None:
    splits: dict[str | None, str] = {}
    for place in places:
        if (split := split_of(place)) and splits.setdefault(place.group, split) != split:
            raise InputError(
                f"The instance {place.group} has images in both {splits[place.group]} and {split}, which "
                "would inflate the scores. Move them into one split, or remove the split folders."
            )


def _own_size(source: Source, paths: Sequence[str]) -> tuple[int, int]:
    """Images that are all of one modest size stay exactly as they are."""
    sizes = set()
    for path in paths[:: -(-len(paths) // SIZE_SAMPLE)]:
        with contextlib.suppress(InputError, OSError):  # its worker will report it
            sizes.add(photo_size(source.read(path), path))
        if len(sizes) > 1 or any(max(size) > LARGEST_KEPT_SIDE for size in sizes):
            return DEFAULT_SIZE
    return sizes.pop() if sizes else DEFAULT_SIZE


def _make_row(source: Source, size: tuple[int, int], scale: Scale, item: Item) -> Row:
    cameras, count = item.payload
    images = [stored_photo(source.read(path), path, size, scale) for path in item.files]
    hashes = tuple(map(view_hash, images))
    by_camera = dict(zip(cameras, images, strict=True))
    return Row([by_camera.get(camera) for camera in range(count)], view_hashes=hashes)
