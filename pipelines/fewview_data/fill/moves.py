"""Finding the samples whose files were moved, so that none stands in both its old place and its new one."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from fewview_data.files.location import Location
from fewview_data.files.names import SPLIT_FOLDERS, class_key
from fewview_data.fill.chunks import ATTEMPTS
from fewview_data.store.commits import CommitLog
from fewview_data.store.contents import stored_image_keys
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry


def note_arrivals(store: Location, names: set[str]) -> set[str]:
    """The names that are new to the store. They are written down, so that a killed fill still knows them."""
    note = store / ATTEMPTS / "arrivals.json"
    arrivals = names.union(json.loads(note.read_bytes()) if note.exists() else ())
    if names:
        note.write_bytes(json.dumps(sorted(arrivals)).encode())
    return arrivals


def moved_away(
    log: CommitLog, manifest: Manifest, gone: set[str], offered: set[str], arrivals: set[str]
) -> set[str]:
    """Those of the `gone` samples that the source now offers under another name."""
    if not gone or manifest.kind == "frames":
        return set()
    live = log.live()
    old = [live[name][0] for name in sorted(gone)]
    own_names = set(map(_own_name, old))
    new = [
        entry
        for name, (entry, _, _) in sorted(live.items())
        if name in offered and (name in arrivals or _own_name(entry) in own_names)
    ]
    if not new:
        return set()
    names = [entry.name for entry in (*old, *new)]
    images = dict(zip(names, stored_image_keys(log.store, manifest, [live[n] for n in names]), strict=True))
    # Format 1 has no key for a randomly posed object that is the same under another name.
    comparable = manifest.settings.get("pose", "aligned") == "aligned" or all(one.aligned_key for one in old)

    def content(entry: Entry) -> str:
        return entry.aligned_key or images[entry.name]

    arrived = [entry for entry in new if entry.name in arrivals]
    left = _unmatched(old, new, lambda entry: (content(entry), _own_name(entry)))
    taken = {(content(entry), _own_name(entry)) for entry in old}
    arrived = [entry for entry in arrived if (content(entry), _own_name(entry)) not in taken]
    left = _unmatched(left, arrived, content)
    # A name alone counts only within one source: another one may well number its files alike.
    if not comparable:
        left = _unmatched(left, arrived, _own_name)
    elif (offered & live.keys()) - arrivals:
        left = _unmatched(left, arrived, lambda entry: (entry.label, _own_name(entry)))
    return gone - {entry.name for entry in left}


def _own_name(entry: Entry) -> str:
    """The name without the folders that say the class and the split."""
    *folders, last = entry.name.split("/")
    label = class_key(entry.label or "")
    return "/".join([*(f for f in folders if f.lower() not in SPLIT_FOLDERS and class_key(f) != label), last])


def _unmatched(old: list[Entry], new: Iterable[Entry], key: Callable[[Entry], Hashable]) -> list[Entry]:
    """Each new entry takes the place of at most one old entry with its key."""
    waiting = defaultdict(list)
    for entry in old:
        waiting[key(entry)].append(entry)
    for entry in new:
        del waiting[key(entry)][:1]
    return [entry for entries in waiting.values() for entry in entries]
