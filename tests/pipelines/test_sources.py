import unicodedata
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewview_base.errors import InputError
from fewview_data.files.names import natural_key, printable
from fewview_data.files.source import Source, beside
from fewview_data.sources.folders import Place, folder_notes, locate, split_of
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Entry
from fewview_data.store.splits import assign_splits

LITTER = [".DS_Store", "__MACOSX/chair/._a.off", "chair/._a.off"]


@pytest.mark.parametrize("top", ["", "My Set/"])
@pytest.mark.parametrize(
    "paths", [["chair/train/a.off", "tàble/TEST/b c.off"], ["chair/a.off", "table/b.off"], ["a.off", "b.off"]]
)
def test_a_zip_reads_as_its_folder(tmp_path, top, paths):
    with zipfile.ZipFile(tmp_path / "set.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in [*paths, *LITTER]:
            archive.writestr(top + path, path)
            (tmp_path / "folder" / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "folder" / path).write_text(path)
    for source in (Source.open(tmp_path / "set.ZIP"), Source.open(tmp_path / "folder")):
        assert list(source.files) == paths
        assert source.read(paths[1]) == paths[1].encode()
        with pytest.raises(InputError, match="larger than the limit"):
            source.read(paths[0], limit=2)


def test_a_zip_of_one_class_keeps_it_and_a_cut_zip_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("chair/train/a.off", "")
    assert list(Source.open(tmp_path / "a.zip").files) == ["chair/train/a.off"]
    (tmp_path / "b.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(InputError, match=r"b\.zip: not a zip"):
        Source.open(tmp_path / "b.zip")


def test_a_zip_from_a_mac_keeps_its_accents(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("eXX.off", "")
    unflagged = (tmp_path / "a.zip").read_bytes().replace(b"eXX", unicodedata.normalize("NFD", "é").encode())
    (tmp_path / "a.zip").write_bytes(unflagged)
    assert locate(list(Source.open(tmp_path / "a.zip").files))[0].name == "é.off"


def test_a_zip_whose_offsets_wrapped_past_4_gib_is_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "small.zip", "w") as archive:
        archive.writestr("a.off", "early")
        archive.writestr("b.off", "late")
        cut = archive.getinfo("b.off").header_offset
    content = (tmp_path / "small.zip").read_bytes()
    with (tmp_path / "large.zip").open("wb") as file:  # the gap takes no room on disk
        file.write(content[:cut])
        file.seek(cut + (1 << 32))
        file.write(content[cut:])
    source = Source.open(tmp_path / "large.zip")
    assert [source.read(path) for path in source.files] == [b"early", b"late"]


def test_side_files_stay_inside_the_source():
    assert beside("a/b.obj", "..\\maps\\c.png") == "maps/c.png"
    assert beside("a/b.obj", "../../c.png") is None and beside("a/b.obj", "/c.png") is None


@pytest.mark.parametrize("wrapper", ["", "data/Set 1/"])
@pytest.mark.parametrize(
    "expected",
    [
        [("chair/Train/a.off", "chair", "train"), ("bed/TEST/a.off", "bed", "test")],
        [("chair/train/a.off", "chair", "train"), ("chair/val/a.obj", "chair", "validation")],
        [("train/chair/a.off", "chair", "train"), ("test/chair/a.off", "chair", "test")],
        [("chair/a.off", "chair", None), ("chair/a.obj", "chair", None)],
        [("chair/1/model.obj", "chair", None), ("bed/2/model.obj", "bed", None)],
        [("chair/train/a.off", "chair", "train"), ("bed/a.off", "bed", None), ("loose.off", None, None)],
    ],
)
def test_folders_give_class_and_split(wrapper, expected):
    assert locate([wrapper + name for name, _, _ in expected]) == [Place(*place) for place in expected]


def test_classes_without_split_folders_are_split_by_name_and_it_is_said():
    places = locate([f"chair/{number}.off" for number in range(1000)])
    assert 160 < [split_of(place) for place in places].count("test") < 240
    assert "1,000 objects are in no train or test folder" in folder_notes(places)[0]
    assert split_of(locate(["a.off"])[0]) is None


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(1, 3), st.randoms())
def test_validation_takes_whole_groups_from_each_class_in_any_order(counts, group_size, random):
    entries = [
        Entry(f"{label}/{group}/{member}", str(label), split, "1", "", group=f"{label}/{group}/{split}")
        for label, count in enumerate(counts)
        for split in ("train", "test")
        for group in range(count)
        for member in range(group_size)
    ]
    manifest = Manifest(kind="objects", size=(8, 8), cameras=["0"], validation_share=0.15)
    splits = dict(zip(entries, assign_splits(manifest, entries), strict=True))
    random.shuffle(entries)
    assert dict(zip(entries, assign_splits(manifest, entries), strict=True)) == splits
    assert len({(entry.group, split) for entry, split in splits.items()}) == 2 * sum(counts)
    assert all((entry.split == "test") == (split == "test") for entry, split in splits.items())
    for label, count in enumerate(counts):
        held = {e.group for e, split in splits.items() if split == "validation" and e.label == str(label)}
        assert abs(len(held) - 0.15 * count) < 1 and bool(held) == (count > 1)


def test_frames_end_with_validation_and_then_test():
    frames = [Entry(str(number), None, None, "1", "") for number in range(400)]
    splits = assign_splits(Manifest(kind="frames", size=(8, 8), cameras=["0"]), frames)
    assert splits == ["train"] * 320 + ["validation"] * 40 + ["test"] * 40


def test_names_sort_naturally_and_print_as_text():
    assert sorted(["v10", "V2", "v001", "3", "²"], key=natural_key) == ["3", "v001", "V2", "v10", "²"]
    assert printable("é \x1b[2J\n") == "é \\x1b[2J\\n"


@pytest.mark.parametrize(
    "expected",
    [
        {
            "train/test/a": ("train", "test"),
            "train/train/b": ("train", "train"),
            "car/test/c": ("car", "test"),
        },
        {
            "test/train/a": ("train", "test"),
            "train/train/b": ("train", "train"),
            "test/car/c": ("car", "test"),
        },
        {"train/test/a": ("train", "test"), "train/train/b": ("train", "train")},
        {"train/a": ("train", None), "car/b": ("car", None)},
        {"train/test/a": ("train", "test"), "car/b": ("car", None)},
    ],
)
def test_train_may_be_a_class(expected):
    assert [(place.label, place.split) for place in locate(list(expected))] == list(expected.values())
