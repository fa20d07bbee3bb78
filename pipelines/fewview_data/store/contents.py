"""Telling samples apart by what they show, whatever they are called and however they are labelled."""

import hashlib
from collections.abc import Iterable, Sequence

from fewview_data.files.location import Location
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry
from fewview_data.store.shards import read_shard, shard_file, view_column


def view_hash(image: bytes) -> str:
    return hashlib.sha256(image).hexdigest()[:16]


def image_key(views: Iterable[bytes | None]) -> str:
    """Of a sample's encoded images in any order, since the order of photographs follows their names."""
    return _combined(view_hash(view) for view in views if view is not None)


def stored_image_keys(
    store: Location, manifest: Manifest, rows: Sequence[tuple[Entry, str, int]]
) -> list[str]:
    """For each (entry, shard, row). Format 1 did not record the key, so those shards are read."""
    keys = [
        entry.image_key or (entry.view_hashes and _combined(entry.view_hashes)) or "" for entry, *_ in rows
    ]
    unknown: dict[str, list[int]] = {}
    for index, (_, shard, _) in enumerate(rows):
        if not keys[index]:
            unknown.setdefault(shard, []).append(index)
    columns = [view_column(camera) for camera in range(manifest.camera_count)]
    for shard, indices in unknown.items():
        table = read_shard(shard_file(store, shard), columns).to_pylist()
        for index in indices:
            keys[index] = image_key(table[rows[index][2]].values())
    return keys


def _combined(view_hashes: Iterable[str]) -> str:
    return view_hash("".join(sorted(view_hashes)).encode())
