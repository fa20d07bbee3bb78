"""What is odd about a store's samples without being a failure."""

from collections.abc import Sequence

from fewview_data.files.names import natural_key
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry


def image_problems(entries: Sequence[Entry], manifest: Manifest) -> list[str]:
    in_order = sorted(entries, key=lambda entry: natural_key(entry.name))
    lists_gaps = manifest.ordered and manifest.kind == "objects"  # a rig counts its own, camera by camera
    return [*_shared_between_splits(in_order), *(_lacking_views(in_order, manifest) if lists_gaps else [])]


def _lacking_views(entries: Sequence[Entry], manifest: Manifest) -> list[str]:
    names = manifest.camera_names
    return [
        f"{entry.name} has no image from camera "
        + ", ".join(names[camera] for camera, flag in enumerate(entry.views) if flag == "0")
        for entry in entries
        if "0" in entry.views
    ]


def _shared_between_splits(entries: Sequence[Entry]) -> list[str]:
    first_owners: dict[str, Entry] = {}
    found = {}
    for entry in entries:
        for view_hash in entry.view_hashes if entry.split else ():
            owner = first_owners.setdefault(view_hash, entry)
            if owner.split != entry.split:
                found[owner.name, entry.name] = (
                    f"the same image stands in two splits: {owner.name} ({owner.split}) "
                    f"and {entry.name} ({entry.split})"
                )
    return list(found.values())
