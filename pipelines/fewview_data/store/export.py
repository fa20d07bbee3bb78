"""Writing a store out as the folders of PNG files that other multi-view code reads."""

import posixpath
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from fewview_base.progress import progress
from fewview_data.files.location import Location
from fewview_data.store.reader import Store
from fewview_data.store.splits import SPLITS
from fewview_render.codec import decode_image, encode_image

_PNG = b"\x89PNG"


def export_store(store: Store, folder: Location) -> int:
    """Write <class>/<split>/<object>_v001.png and so on, and give their number."""
    folder.claim("export", store.fingerprint)
    stems = _stems(store)
    cameras = range(store.manifest.camera_count)

    def write(row: int) -> None:
        for camera, content in enumerate(store.encoded([row] * len(cameras), cameras)):
            if content is not None:
                png = content if content.startswith(_PNG) else encode_image(decode_image(content))
                (folder / f"{stems[row]}_v{camera + 1:03}.png").write_bytes(png, durable=False)

    with progress("Exporting", len(store)) as advance, ThreadPoolExecutor() as pool:
        for _ in pool.map(write, range(len(store))):
            advance()
    return int(store.available.sum())


def _stems(store: Store) -> list[str]:
    """Objects lose their folders and suffix, except where two would then overwrite each other."""
    from_files = "layout" in store.manifest.settings
    folders, objects = [], []
    splits = {row: name for name in SPLITS for row in store.split(name).tolist()}
    for row, entry in enumerate(store.entries):
        if store.manifest.kind == "frames":
            folders.append(splits.get(row, ""))
        else:
            # Validation that was carved out is left to the reader of the files to carve.
            split = "train" if splits.get(row) == "validation" != entry.split else splits.get(row)
            folders.append(f"{_plain(entry.label)}/{split}" if entry.label else "")
        name = posixpath.basename(entry.name)
        objects.append(posixpath.splitext(name)[0] if from_files and "#" not in name else name)
    stems = [posixpath.join(folder, _plain(name)) for folder, name in zip(folders, objects, strict=True)]
    fuller = [
        posixpath.join(folders[row], _plain(name.removeprefix(f"{folders[row]}/")))
        for row, name in enumerate(store.names)
    ]
    for others in (fuller, [f"{stem}-{row}" for row, stem in enumerate(fuller)]):
        uses = Counter(stem.casefold() for stem in stems)  # some disks ignore letter case
        stems = [
            stem if uses[stem.casefold()] == 1 else other for stem, other in zip(stems, others, strict=True)
        ]
    return stems


def _plain(name: str) -> str:
    """One visible part of a path, whatever a store from elsewhere calls its samples."""
    return name.replace("/", "_").replace("\\", "_").lstrip(".") or "_"
