"""Which samples train, validate and test. The rules read no shard, and the shards' order does not matter.

The rules of a format never change, since a run's scores rest on them.
"""

from collections import defaultdict
from collections.abc import Sequence

from fewview_data.files.names import name_fraction
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry

SPLITS = ("train", "validation", "test")
MOST_SHARERS = 4
"""A photograph that more objects have is a placeholder or an empty backdrop, and does not make them one."""


def assign_splits(manifest: Manifest, entries: Sequence[Entry]) -> list[str | None]:
    """The split of each entry, given in the store's order; None for one without a class or labels."""
    if manifest.kind == "frames":
        return _cut(len(entries), manifest) if manifest.version == 1 else _frame_splits(entries, manifest)
    splits = [entry.split for entry in entries]
    families = _groups(entries) if manifest.version == 1 else _families(entries)
    if manifest.version > 1:
        for family in families:
            _reunite(family, entries, splits)
    if carves_validation(manifest, entries):
        for row in _held_out(families, entries, splits, manifest.validation_share):
            splits[row] = "validation"
    return splits


def carves_validation(manifest: Manifest, entries: Sequence[Entry]) -> bool:
    """Whether validation samples are taken from the source's training samples."""
    if manifest.version == 1:
        return all(entry.split != "validation" for entry in entries)
    return not brings_validation(entries)


def brings_validation(entries: Sequence[Entry]) -> bool:
    """Whether the source has a validation split of its own, and not just a few strays in such a folder."""
    labels = [entry.label for entry in entries if entry.split == "validation"]
    trained = {entry.label for entry in entries if entry.split == "train"}
    return len(labels) > 1 and 2 * len(trained.intersection(labels)) > len(trained)


def _share(count: int, share: float) -> int:
    """The nearest whole number, but at least one of two or more."""
    return max(int(count * share + 0.5), 1 if share and count > 1 else 0)


def _cut(count: int, manifest: Manifest) -> list[str | None]:
    test = _share(count, manifest.test_share)
    validation = min(_share(count, manifest.validation_share), max(count - test - 1, 0))
    return [*["train"] * (count - test - validation), *["validation"] * validation, *["test"] * test]


def _frame_splits(entries: Sequence[Entry], manifest: Manifest) -> list[str | None]:
    """A frame that repeats an earlier one joins its split, unless a split would then have no frames."""
    labelled = [entry for entry in entries if not entry.unlabelled]
    by_time = _cut(len(labelled), manifest)
    first: dict[str, str | None] = {}
    joined = [
        first.setdefault(entry.content_key or entry.name, split)
        for entry, split in zip(labelled, by_time, strict=True)
    ]
    splits = iter(joined if set(joined) == set(by_time) else by_time)
    return [None if entry.unlabelled else next(splits) for entry in entries]


def _groups(entries: Sequence[Entry]) -> list[list[int]]:
    groups = defaultdict(list)
    for row, entry in enumerate(entries):
        groups[entry.label, entry.group or entry.name].append(row)
    return list(groups.values())


def _families(entries: Sequence[Entry]) -> list[list[int]]:
    """The rows that belong together, because they share a group, their content or a photograph."""
    sharing = defaultdict(set)
    for row, entry in enumerate(entries):
        for view in entry.view_hashes:
            sharing["view", view].add(row)
        if entry.content_key:
            sharing["content", entry.content_key].add(row)
    links = [rows for (kind, _), rows in sharing.items() if kind == "content" or len(rows) <= MOST_SHARERS]
    family_of = [[row] for row in range(len(entries))]
    for first, *others in [*links, *_groups(entries)]:
        for row in others:
            small, large = sorted([family_of[first], family_of[row]], key=len)
            if small is not large:
                large += small
                for member in small:
                    family_of[member] = large
    return [family for row, family in enumerate(family_of) if family[0] == row]


def _reunite(family: list[int], entries: Sequence[Entry], splits: list[str | None]) -> None:
    """Those whom a hash has split follow the published ones. Train wins, so nothing trained is tested."""
    hashed = [row for row in family if entries[row].hashed_split]
    published = [row for row in family if splits[row] and not entries[row].hashed_split]
    leading = {splits[row] for row in published or hashed}
    for row in hashed:
        splits[row] = min(leading, key=SPLITS.index)


def _held_out(
    families: list[list[int]], entries: Sequence[Entry], splits: list[str | None], share: float
) -> list[int]:
    """A share of each class's training families. One that stands under two classes would validate nothing."""
    by_class: dict[str | None, dict[str, list[int]]] = defaultdict(dict)
    for family in families:
        rows = [row for row in family if splits[row] == "train"]
        if len(labels := {entries[row].label for row in rows}) == 1:
            by_class[labels.pop()][min(entries[row].group or entries[row].name for row in rows)] = rows
    held = []
    for named in by_class.values():
        ranked = sorted(named, key=lambda name: name_fraction(name, "validation"))
        held += [row for name in ranked[: _share(len(named), share)] for row in named[name]]
    return held
