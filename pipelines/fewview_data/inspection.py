"""What a store holds, as counts and as a picture."""

from collections import Counter
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from fewview_base.errors import InputError
from fewview_base.progress import progress
from fewview_data.files.names import printable
from fewview_data.store import Store
from fewview_data.store.commits import CommitLog
from fewview_data.store.shards import read_shard, shard_file
from fewview_data.store.splits import SPLITS, carves_validation

SHEET_ROWS = 40
SHEET_CAMERAS = 32
CELL, MARGIN, HEADER = 96, 150, 16


def summary(store: Store, verify: bool = False) -> dict[str, Any]:
    """`verify` reads every shard through its checksums; otherwise only their sizes are looked at."""
    manifest = store.manifest
    held_out = len(store.split("validation"))
    splits = {name: len(store.split(name)) for name in SPLITS}
    if carves_validation(manifest, store.entries):
        splits["train"] += splits.pop("validation")
    splits["none"] = len(store) - sum(splits.values())
    counts = Counter(entry.label for entry in store.entries)
    status = store.status
    document: dict[str, Any] = {
        "format": manifest.version,
        "kind": manifest.kind,
        "samples": len(store),
        "cameras": manifest.camera_count,
        "camera_names": manifest.camera_names,
        "ordered": manifest.ordered,
        "size": list(manifest.size),
        "depth": manifest.depth,
        "levels": manifest.levels,
        "label_model": manifest.label_model,
        "splits": {name: count for name, count in splits.items() if count},
        "validation": held_out,
        "classes": {name: counts[name] for name in manifest.classes},
        "fingerprint": store.fingerprint,
        "finished": status is not None,
        "failed": [vars(failure) for failure in status.failed] if status else [],
        "problems": [*status.notes] if status else ["unfinished: run the command that fills it again"],
        "damaged": _damaged_shards(store, verify),
    }
    readable = len(store) and not document["damaged"]
    repeats = [store.names[row] for row in store.repeated] if readable else []
    document |= {
        "repeated": len(repeats),
        "repeated_samples": repeats,
        "split_problems": store.split_problems() if readable else [],
    }
    if manifest.kind == "frames" and readable:
        from fewview_data.rigs.inspection import rig_summary

        rig = rig_summary(store)
        document |= rig | {"problems": document["problems"] + rig.get("problems", [])}
    return document


def _damaged_shards(store: Store, verify: bool) -> list[str]:
    log = CommitLog(store.location)
    damaged = set(log.lost_shards())
    if verify:
        with progress("Verifying", len(log.commits)) as advance:
            for shard in log.commits:
                try:
                    read_shard(shard_file(store.location, shard))
                except InputError:
                    damaged.add(shard)
                advance()
    return [str(shard_file(store.location, shard)) for shard in sorted(damaged)]


def picture(store: Store) -> np.ndarray:
    """RGB [H, W, 3]: a contact sheet of objects, or a rig's calibration drawn over its views."""
    if store.manifest.kind == "frames":
        from fewview_data.rigs.inspection import rig_picture

        return rig_picture(store)
    rows = _examples(store)
    names = store.manifest.camera_names[:SHEET_CAMERAS]
    sheet = Image.new("RGB", (MARGIN + CELL * len(names), HEADER + CELL * len(rows)), "white")
    pen = ImageDraw.Draw(sheet)
    for camera, name in enumerate(names):
        pen.text((MARGIN + CELL * camera + 2, 2), printable(name)[:16], "black")
    for line, row in enumerate(rows):
        top, entry = HEADER + CELL * line, store.entries[row]
        caption = [entry.label or "no class", entry.name.rpartition("/")[2]]
        pen.text((4, top + CELL // 3), "\n".join(printable(text)[:26] for text in caption), "black")
        for camera, pixels in enumerate(store.images([row] * len(names), range(len(names)))):
            view = Image.fromarray(pixels)
            view.thumbnail((CELL - 2, CELL - 2))
            sheet.paste(view, (MARGIN + CELL * camera, top))
    return np.asarray(sheet)


def _examples(store: Store) -> list[int]:
    """The first object of every class, then the second of every class, up to ten or one a class."""
    seen: Counter[int] = Counter()
    turns = []
    for label in store.labels.tolist():
        turns.append(seen[label])
        seen[label] += 1
    return sorted(np.argsort(turns, kind="stable")[: min(max(len(seen), 10), SHEET_ROWS)].tolist())
