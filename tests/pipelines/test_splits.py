from pathlib import Path

import pytest

from fewview_data.store import Store
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry
from fewview_data.store.splits import assign_splits

FORMAT1 = Path(__file__).parents[1] / "platform" / "format1"


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        (1, ["train"] * 32 + ["validation"] * 4 + ["test"] * 4),
        (2, [None] + ["train"] * 24 + ["validation"] * 3 + ["test"] * 3 + [None] * 9),
    ],
)
def test_unlabelled_frames_are_in_no_split_since_format_2(version, expected):
    frames = [Entry(str(n), None, None, "1", "", unlabelled=not 1 <= n <= 30) for n in range(40)]
    manifest = Manifest(version=version, kind="frames", size=(8, 8), cameras=["0"])
    assert assign_splits(manifest, frames) == expected


def test_a_new_field_of_the_manifest_changes_no_old_fingerprint():
    class Later(Manifest):
        novelty: int = 0

    old = Store.open(FORMAT1 / "store").manifest
    assert Later.read(Store.open(FORMAT1 / "store").location).fingerprinted() == old.fingerprinted()
    assert Later(**dict(old), novelty=1).fingerprinted() != old.fingerprinted()
