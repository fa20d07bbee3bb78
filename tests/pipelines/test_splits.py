import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from fewview_data.store import Store
from fewview_data.store.manifest import Manifest
from fewview_data.store.problems import object_split_problems
from fewview_data.store.samples import Entry
from fewview_data.store.splits import assign_splits
from fewview_render.shapes import write_shapes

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


def sample(name, content=None, hashed=False, **fields):
    label, split, _ = name.split("/")
    return Entry(name, label, split, "1", "", image_key=content or name, hashed_split=hashed, **fields)


def splits_of(entries, version=2):
    manifest = Manifest(version=version, kind="objects", size=(8, 8), cameras=["0"], validation_share=0.15)
    return assign_splits(manifest, entries)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.booleans(), st.booleans(), st.integers(0, 25)), max_size=60)
)
def test_our_splits_never_part_equal_content_and_published_ones_are_kept(objects):
    entries = [
        sample(f"{label}/{'test' if test else 'train'}/{number}", f"#{content}", hashed)
        for number, (label, test, hashed, content) in enumerate(objects)
    ]
    splits = splits_of(entries)
    assert splits_of(entries[::-1]) == splits[::-1]
    for content in {entry.image_key for entry in entries}:
        copies = [(e, split) for e, split in zip(entries, splits, strict=True) if e.image_key == content]
        published = [(entry.split, split) for entry, split in copies if not entry.hashed_split]
        assert all((given == "test") == (split == "test") for given, split in published)
        assert len({split for _, split in copies}) == max(len({given for given, _ in published}), 1)


def test_objects_that_share_a_photograph_stay_together_unless_it_is_a_placeholder():
    entries = [sample(f"a/test/{n}", hashed=True, view_hashes=("blank", f"#{n // 2}")) for n in range(6)]
    entries[0] = sample("a/train/0", hashed=True, view_hashes=("blank", "#0"))
    assert splits_of(entries) == ["train"] * 2 + ["test"] * 4


def test_a_repeated_frame_joins_the_split_of_its_first_showing():
    frames = [Entry(str(n), None, None, "1", "", image_key=f"#{3 if n == 19 else n}") for n in range(20)]
    splits = assign_splits(Manifest(kind="frames", size=(8, 8), cameras=["0"]), frames)
    assert splits == ["train"] * 16 + ["validation"] * 2 + ["test", "train"]


def test_a_stray_file_is_no_validation_split_and_an_untrained_class_is_named():
    entries = [sample(f"{label}/train/{n}") for label in "ab" for n in range(20)]
    entries += [sample("a/validation/stray"), sample("c/test/0")]
    assert [splits_of(entries, version).count("validation") for version in (1, 2)] == [1, 7]
    assert splits_of([*entries, sample("b/validation/0")]).count("validation") == 2
    for version, named in ((1, ["'c' has no training", "only a/validation/stray"]), (2, ["'c' has no"])):
        manifest = Manifest(version=version, kind="objects", size=(8, 8), cameras=["0"], classes=[*"abcd"])
        problems = object_split_problems(manifest, entries, splits_of(entries, version))
        assert all(words in problem for words, problem in zip(named, problems, strict=True))


@pytest.mark.parametrize("name", ["store", "rig"])
def test_a_split_is_a_torch_dataset(name):
    store = Store.open(FORMAT1 / name)
    dataset = store.dataset("all", transform=torch.neg)
    loader = DataLoader(dataset, batch_size=3)
    views, targets = next(iter(loader))
    assert views.shape == (3, store.manifest.camera_count, 3, *store.manifest.size)
    assert np.allclose(-255 * views[2, 1].permute(1, 2, 0), np.atleast_3d(store.images([2], [1])[0]))
    if name == "store":
        assert targets.tolist() == store.labels[:3].tolist()
        assert "12 objects in" in repr(store) and "4 cameras, 32 × 32" in repr(store)
    else:
        assert np.allclose(targets[1, 0], [store.column("people")[1][0][axis] for axis in "xy"])


def test_a_dataset_is_read_by_forked_workers():
    """In a process of its own, since forking one that is connected to Ray can kill it."""
    code = """
import sys, torch, fewview
dataset = fewview.Store(sys.argv[1]).dataset("all")
first = dataset[2][0]
views, _ = next(iter(torch.utils.data.DataLoader(dataset, 3, num_workers=2, multiprocessing_context="fork")))
assert torch.equal(views[2], first)
"""
    subprocess.run([sys.executable, "-c", code, FORMAT1 / "rig"], check=True, timeout=120)


def test_a_store_keeps_the_validation_share_that_it_was_given(cli, tmp_path):
    write_shapes(tmp_path / "meshes", train=4, test=1)
    for options, held_out in (([], 6), (["--validation-share", 0.5], 12), ([], 12)):
        assert cli("render", tmp_path / "meshes", tmp_path / "store", "--size", 16, *options).exit_code == 0
        assert len(Store.open(tmp_path / "store").split("validation")) == held_out
