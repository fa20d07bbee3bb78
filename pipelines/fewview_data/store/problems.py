"""What is odd about a store's samples without being a failure."""

from collections import Counter
from collections.abc import Sequence

from fewview_data.files.names import natural_key
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry
from fewview_data.store.splits import assign_splits, brings_validation, carves_validation


def sample_notes(entries: Sequence[Entry], manifest: Manifest) -> list[str]:
    in_order = sorted(entries, key=lambda entry: natural_key(entry.name))
    if manifest.kind == "frames":
        return _camera_gaps(in_order, manifest)
    notes = _shared_between_splits(in_order, assign_splits(manifest, in_order))
    strays = [entry.name for entry in in_order if entry.split == "validation"]
    if strays and carves_validation(manifest, entries):
        notes.append(
            f"the validation folders hold only {_listed(strays)}, so {manifest.validation_share:.0%} of "
            "each class's training objects are held out as well"
        )
    return [*notes, *(_lacking_views(in_order, manifest) if manifest.ordered else [])]


def object_split_problems(
    manifest: Manifest, entries: Sequence[Entry], splits: Sequence[str | None]
) -> list[str]:
    counts = Counter(zip((entry.label for entry in entries), splits, strict=True))
    problems = [
        f"The class {label!r} has no training sample, but {scored:,} to be scored. Add some, or remove it."
        for label in manifest.classes
        if not counts[label, "train"] and (scored := counts[label, "validation"] + counts[label, "test"])
    ]
    held = [entry.name for entry, split in zip(entries, splits, strict=True) if split == "validation"]
    if "train" in splits and not held:
        problems.append("Nothing is left for validation, since no class has two different training samples.")
    elif "train" in splits and not carves_validation(manifest, entries) and not brings_validation(entries):
        problems.append(
            f"The validation split is only {_listed(held)}, which cannot stand for all classes. "
            "Add to the validation folders, or fill a new store, which takes more from the training samples."
        )
    return problems


def frame_split_problems(people: Sequence[list[object] | None], splits: Sequence[str | None]) -> list[str]:
    peopled = {split for frame, split in zip(people, splits, strict=True) if frame}
    return [
        f"Nobody is labelled in the {splits.count(split):,} frames of the {split} split. "
        "Label more frames, or give another --test-share."
        for split in ("train", "validation")
        if split not in peopled
    ]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def _camera_gaps(entries: Sequence[Entry], manifest: Manifest) -> list[str]:
    """Counted from what was stored, since a video's damage shows only when it is decoded."""
    return [
        f"Camera {name} has no image in {len(lacking):,} frames, first {lacking[0]}"
        for camera, name in enumerate(manifest.camera_names)
        if (lacking := [entry.name for entry in entries if entry.views[camera : camera + 1] == "0"])
    ]


def _lacking_views(entries: Sequence[Entry], manifest: Manifest) -> list[str]:
    names = manifest.camera_names
    return [
        f"{entry.name} has no image from camera "
        + ", ".join(names[camera] for camera, flag in enumerate(entry.views) if flag == "0")
        for entry in entries
        if "0" in entry.views
    ]


def _shared_between_splits(entries: Sequence[Entry], splits: Sequence[str | None]) -> list[str]:
    first_owners: dict[str, tuple[str, str | None]] = {}
    found = {}
    for entry, split in zip(entries, splits, strict=True):
        for key in filter(None, entry.view_hashes or [entry.content_key]) if split else ():
            owner, owners_split = first_owners.setdefault(key, (entry.name, split))
            if owners_split != split:
                found[owner, entry.name] = (
                    f"the same {'image' if entry.view_hashes else 'content'} stands in two splits: "
                    f"{owner} ({owners_split}) and {entry.name} ({split})"
                )
    return list(found.values())
