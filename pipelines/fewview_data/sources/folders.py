"""Telling each object's class and split from the folders it stands in."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fewview_base.errors import InputError
from fewview_data.files.names import SPLIT_FOLDERS, class_key, name_fraction
from fewview_data.files.source import composed
from fewview_data.store.samples import Item

TEST_SHARE = 0.2


@dataclass(frozen=True)
class Place:
    name: str
    """The object's path without the folders that wrap the whole source."""
    label: str | None
    split: str | None
    """As its folder or a list says."""
    group: str | None = None

    def item(self, files: Sequence[str], payload: Any = None) -> Item:
        split = split_of(self)
        return Item(
            self.name,
            tuple(files),
            self.label,
            split,
            payload=payload,
            group=self.group,
            hashed_split=split != self.split,
        )


def locate(paths: Sequence[str]) -> list[Place]:
    """Understands class/split/object, split/class/object, class/object, and objects with no class."""
    folders = [composed(path).split("/")[:-1] for path in paths]
    splits = _split_depths(folders)
    under_splits = [(parts, at) for parts, at in zip(folders, splits, strict=True) if at is not None]
    class_follows = len({tuple(parts[:at]) for parts, at in under_splits}) == 1 and all(
        len(parts) > at + 1 for parts, at in under_splits
    )
    # Folders that all objects share only wrap the source, unless they name a class or a split.
    innermost = max(map(len, folders), default=0) - 1
    meaningful = [innermost if at is None else at - (not class_follows) for at in splits]
    wrappers = max(min([_shared_depth(folders), *meaningful]), 0)

    places = []
    seen: dict[str, str] = {}
    for path, parts, at in zip(paths, folders, splits, strict=True):
        name = "/".join(composed(path).split("/")[wrappers:])
        if seen.setdefault(name, path) != path:
            raise InputError(
                f"{path!a} and {seen[name]!a} differ only in how an accent is stored; rename one"
            )
        class_at = wrappers if at is None else at + 1 if class_follows or at == 0 else at - 1
        label = parts[class_at] if class_at < len(parts) else None
        places.append(
            Place(name, label, None if at is None or not label else SPLIT_FOLDERS[parts[at].lower()])
        )
    return one_spelling(places)


def one_spelling(places: Sequence[Place]) -> list[Place]:
    """`test/Chair` is the class of `train/chair`. Spellings that both train, like `a` and `A`, stay two."""
    trained = {place.label for place in places if place.split in ("train", None)}
    spellings: dict[str, str] = {}
    for label in sorted(classes_of(places), key=lambda label: label not in trained):
        spellings.setdefault(class_key(label), label)
    return [
        replace(place, label=spellings[class_key(place.label)])
        if place.label and place.label not in trained
        else place
        for place in places
    ]


def split_of(place: Place) -> str | None:
    """An object's split never depends on the others, so adding objects moves none from train to test."""
    if place.split or not place.label:
        return place.split
    return "test" if name_fraction(place.group or place.name, "test") < TEST_SHARE else "train"


def folder_notes(places: Sequence[Place]) -> list[str]:
    notes = []
    if unsplit := sum(1 for place in places if place.label and not place.split):
        notes.append(
            f"{unsplit:,} objects are in no train or test folder, so a hash of each name sends "
            f"about {TEST_SHARE:.0%} of them to the test split"
        )
    if unlabelled := sum(1 for place in places if not place.label):
        notes.append(
            f"{unlabelled:,} objects are in no class folder: they can be predicted, but not trained on"
        )
    return notes


def classes_of(places: Sequence[Place]) -> list[str]:
    return sorted({place.label for place in places if place.label})


def _split_depths(folders: list[list[str]]) -> list[int | None]:
    """Which of each object's folders names its split. `train` may also be a class of vehicles."""
    lowered = [[part.lower() for part in parts] for parts in folders]
    levels = [set(names) for names in zip(*lowered, strict=False)]
    if whole := [depth for depth, names in enumerate(levels) if names <= SPLIT_FOLDERS.keys()]:
        return [max(whole, key=lambda depth: len(levels[depth]))] * len(folders)
    children: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in lowered:
        for depth, part in enumerate(parts):
            children[tuple(parts[:depth])].add(part)

    def is_split(parts: list[str], depth: int) -> bool:
        beside = children[tuple(parts[:depth])] - {"train"}
        among_classes = bool(beside) and beside.isdisjoint(SPLIT_FOLDERS)
        holds_classes = depth + 1 < len(parts) and parts[depth + 1] not in SPLIT_FOLDERS
        return parts[depth] in SPLIT_FOLDERS and (holds_classes or not among_classes)

    return [next((depth for depth in range(len(parts)) if is_split(parts, depth)), None) for parts in lowered]


def _shared_depth(folders: list[list[str]]) -> int:
    levels = list(zip(*folders, strict=False))
    return next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))
