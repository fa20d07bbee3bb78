"""Data sets of clouds: PointNet's HDF5 files, and text files with lists of their splits."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.sources.hdf5 import read_cloud
from fewview_data.sources.rendering import render_job
from fewview_render.settings import RenderSettings

INPUTS = Path(__file__).parents[3] / "shared" / "inputs"
POLE = np.random.default_rng(0).uniform(-1, 1, (200, 3)) * [0.1, 1, 0.1]


def job(source, only="*", **options):
    return render_job(Source.open(source), RenderSettings(size=16), only, **options)


def labels(source, only="*", **options):
    return [(item.label, item.split) for item in job(source, only, **options).items]


def write_hdf5(path, label, attrs=(), **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update({"data": [POLE] * len(label), "label": label} | arrays)
        file.attrs.update(attrs)


def test_the_reported_hdf5_files_have_their_own_classes(open3d, filled):
    store = filled(job(INPUTS / "h5-wrong-classes"))
    assert store.manifest.classes == ["ball", "egg"] and store.labels.tolist() == [0, 1] * 4
    store = filled(job(INPUTS / "h5-modelnet40"), "forty")
    assert store.manifest.classes == [f"class{number}" for number in range(40)]
    assert store.labels.tolist() == [0, 8, 30, 39] * 2 and store.split("test").tolist() == [0, 1, 2, 3]
    assert labels(INPUTS / "h5-wrong-classes/ply_data_test0.h5") == [("ball", "test"), ("egg", "test")] * 2


def test_hdf5_classes_come_from_the_file_or_a_list_or_are_numbers(tmp_path):
    write_hdf5(tmp_path / "val0.h5", [10, 2])
    assert job(tmp_path).manifest.classes == ["2", "10"] and labels(tmp_path)[0] == ("10", "validation")
    (tmp_path / "classes.txt").write_text("cup\nbed\n")
    assert "the label 10, but classes.txt names 0 to 1" in job(tmp_path).failed[0].reason
    for label, attrs in (([1, 0], {"class_names": ["egg", "ball"]}), (["ball", "egg"], {})):
        write_hdf5(tmp_path / "val0.h5", label, attrs)
        assert labels(tmp_path) == [("ball", "validation"), ("egg", "validation")]
    write_hdf5(tmp_path / "val0.h5", np.zeros((2, 200)))
    assert "one class for each" in job(tmp_path).failed[0].reason


def test_scanobjectnn_keeps_its_classes_beside_another_sets_names(tmp_path):
    for name in ("ply_data_test0.h5", "test_objectdataset.h5"):
        write_hdf5(tmp_path / name, [1])
    (tmp_path / "shape_names.txt").write_text("ball\negg")
    assert labels(tmp_path) == [("egg", "test"), ("bin", "test")]


def test_hdf5_splits_come_from_folders_or_lists_and_no_name_is_used_twice(tmp_path):
    for split in ("test", "train"):
        write_hdf5(tmp_path / "a" / split / "latest.h5", [0])
    assert labels(tmp_path / "a") == [("0", "test"), ("0", "train")]
    assert [job(tmp_path / "a", only).items[0].name for only in ("test/*", "train/*")] == [
        f"{split}/latest.h5#00000" for split in ("test", "train")
    ]
    for number, split in enumerate(["train", "test"]):
        write_hdf5(tmp_path / f"b/part{number}.h5", [0])
        (tmp_path / f"b/{split}_files.txt").write_text(f"data/mine/part{number}.h5\n")
    assert labels(tmp_path / "b") == [("0", "train"), ("0", "test")]


def test_hdf5_normals_and_colours_follow_the_mask(tmp_path):
    red, up, mask = np.tile([200, 0, 0], (200, 1)), np.tile([0, -1.0, 0], (200, 1)), np.repeat([1, -1], 100)
    write_hdf5(tmp_path / "arrays.h5", [0], rgb=[red], normal=[up], mask=[mask])
    write_hdf5(tmp_path / "columns.h5", [0], data=[np.hstack([POLE, up, red])], mask=[mask])
    for name in ("arrays.h5", "columns.h5"):
        cloud = read_cloud(Source.open(tmp_path), name, "", 0, False)
        assert np.array_equal(np.hstack([cloud.vertices, cloud.colours]), np.hstack([POLE, red])[:100])
        assert np.array_equal(cloud.normals, up[:100]) and cloud.up == "y"


def test_one_variant_of_scanobjectnn_never_overwrites_another(open3d, filled, tmp_path):
    for variant in ("main_split", "split1"):
        write_hdf5(tmp_path / "h5_files" / variant / "test_objectdataset.h5", [14])
    filled(job(tmp_path / "h5_files", "main_split/*"))
    with pytest.raises(InputError, match="another variant"):
        filled(job(tmp_path / "h5_files", "split1/*"))


def test_a_store_with_the_wrong_classes_is_corrected_whole_or_not_at_all(open3d, filled, tmp_path):
    right = job(INPUTS / "h5-wrong-classes")
    items = [replace(item, label={"ball": "bag", "egg": "bin"}[item.label]) for item in right.items]
    filled(replace(right, items=items, revision_of=lambda name: 0), version=1)
    with pytest.raises(InputError, match=r"such as ply_data_test0\.h5#00000"):
        filled(job(INPUTS / "h5-wrong-classes", "*train*"))
    store = filled(right)
    assert store.manifest.classes == ["ball", "egg"] and store.labels.tolist() == [0, 1] * 4


def test_a_store_that_ignored_a_table_is_corrected_whole_or_not_at_all(filled, tmp_path):
    (tmp_path / "set").mkdir()
    for name in "ab":
        (tmp_path / f"set/{name}.off").write_text("OFF\n3 1 0\n0 0 0\n1 0 0\n0 0 1\n3 0 1 2\n")
    (tmp_path / "set/all.csv").write_text("id,class,split\na,cup,train\nb,bed,test\n")
    filled(job(tmp_path / "set", split_file="none"), version=1)
    (record,) = (tmp_path / "store/commits").iterdir()
    commit = json.loads(record.read_text())
    record.write_text(json.dumps(commit | {"entries": [e | {"image_key": ""} for e in commit["entries"]]}))
    with pytest.raises(InputError, match=r"such as b\.off"):
        filled(job(tmp_path / "set", "a*"))
    assert [entry.label for entry in filled(job(tmp_path / "set")).entries] == ["cup", "bed"]


def test_text_clouds_follow_the_lists_of_the_whole_set_and_stand_upright(open3d, filled, tmp_path):
    expected = [(label, split) for label in ("airplane", "cone") for split in ("train", "test")]
    assert labels(INPUTS / "txt-clouds") == expected
    source = tmp_path / "resampled"
    for path in (INPUTS / "txt-clouds").rglob("*.txt"):
        (copy := source / path.relative_to(INPUTS / "txt-clouds")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    np.savetxt(source / "cone/cone_0001.txt", POLE, delimiter=",")
    others = {
        "modelnet10_train": "cone_0002",
        "modelnet10_test": "cone_0001",
        "filelist": "cone/cone_0001.txt",
    }
    for name, text in (others | {"cone/README": "Cones", "cone/cone_0003": "broken"}).items():
        (source / f"{name}.txt").write_text(text)
    store = filled(job(source))
    assert [(entry.label, entry.split) for entry in store.entries] == expected
    assert [Path(failure.path).name for failure in store.status.failed] == ["cone_0003.txt"]
    drawn = store.images([2], [0])[0] < 250
    assert drawn.any(axis=1).sum() > 2 * drawn.any(axis=0).sum()
    assert labels(source, "cone/*[12].txt", split_file=source / "modelnet10_test.txt") == [
        *[("cone", "test"), ("cone", "train")]
    ]
    alone = job(source / "cone/cone_0001.txt", earlier=store.manifest)
    assert alone.make(alone.items[0]).views == store.encoded([2] * 12, range(12))
