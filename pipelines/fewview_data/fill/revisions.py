"""Keeping a store from ending half old and half new, when files are read otherwise than they once were."""

from collections.abc import Callable, Iterable, Mapping

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.store.manifest import Levels
from fewview_data.store.samples import Entry, Item


def superseded_pictures(
    held: Mapping[str, Entry], revision_of: Callable[[str], int], levels: Levels | None
) -> set[str]:
    return {
        name for name, entry in held.items() if entry.revision < revision_of(name) or entry.levels != levels
    }


def superseded_labels(held: Mapping[str, Entry], items: Iterable[Item]) -> set[str]:
    """`items` are all that the source has, also those that a filter leaves out."""
    early = {name for name, entry in held.items() if not entry.image_key}  # written by 0.2.0 or before
    labels = {item.name: (item.label, item.split) for item in items if item.name in early}
    changed = {name for name in labels if labels[name] != (held[name].label, held[name].split)}
    # The samples whose files are gone may have been misread in the same way.
    return changed | (early - labels.keys()) if changed else set()


def require_offered(store: Location, left_out: set[str]) -> None:
    """`left_out` are the superseded samples that a fill would neither make again nor remove."""
    if left_out:
        raise InputError(
            f"{store} has samples whose files are now read otherwise, and it must not mix them with new "
            f"ones. This command would leave out {len(left_out):,}, such as {min(left_out)}. Give it all "
            "their files, or --prune to remove those that are gone, or use another folder."
        )
