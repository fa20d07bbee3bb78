"""Which samples train, validate and test. The rules read only names, so shards and order do not matter."""

from collections.abc import Sequence

from fewview_data.files.names import name_fraction
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry


def assign_splits(manifest: Manifest, entries: Sequence[Entry]) -> list[str | None]:
    """The split of each entry, given in the store's order; None for one without a class or labels."""
    if manifest.kind == "frames":
        counted = [manifest.version == 1 or not entry.unlabelled for entry in entries]
        splits = iter(_frame_splits(sum(counted), manifest))
        return [next(splits) if counts else None for counts in counted]
    return _object_splits(entries, manifest.validation_share)


def _share(count: int, share: float) -> int:
    """The nearest whole number, but at least one of two or more."""
    return max(int(count * share + 0.5), 1 if share and count > 1 else 0)


def _frame_splits(count: int, manifest: Manifest) -> list[str | None]:
    test = _share(count, manifest.test_share)
    validation = min(_share(count, manifest.validation_share), max(count - test - 1, 0))
    return [*["train"] * (count - test - validation), *["validation"] * validation, *["test"] * test]


def _object_splits(entries: Sequence[Entry], share: float) -> list[str | None]:
    splits = [entry.split for entry in entries]
    if "validation" in splits:  # the source brought its own
        return splits
    by_class: dict[str | None, dict[str, list[int]]] = {}
    for row, entry in enumerate(entries):
        if entry.split == "train":
            by_class.setdefault(entry.label, {}).setdefault(entry.group or entry.name, []).append(row)
    for groups in by_class.values():
        ranked = sorted(groups, key=lambda group: name_fraction(group, "validation"))
        for group in ranked[: _share(len(groups), share)]:
            for row in groups[group]:
                splits[row] = "validation"
    return splits
