"""Classes, splits and cameras as public data sets lay them out. Listing a source reads no mesh."""

import json
import shutil
import struct
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.sources.label_files import read_class_names
from fewview_data.sources.photo_sets import find_sets
from fewview_data.sources.prepare import photo_job
from fewview_data.sources.rendering import render_job
from fewview_render.settings import RenderSettings

INPUTS = Path(__file__).parents[3] / "shared" / "inputs"
MODEL = "models/model_normalized.obj"
FLAT = ["a.off", "b c.off", "007.off"]
LISTED = {"007.off": ("bed", "validation"), "a.off": ("cup", "train"), "b c.off": ("thé pot", "test")}


def write(folder, empty=(), files=None):
    for name, content in (dict.fromkeys(empty, "") | (files or {})).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def listed(source, **options):
    job = render_job(Source.open(source), RenderSettings(), **options)
    return {item.name: (item.label, None if item.hashed_split else item.split) for item in job.items}


def test_a_shapenet_model_has_its_synset_as_class_however_much_is_given(tmp_path):
    names = [f"{synset}/{model}/{MODEL}" for synset in ("02691156", "03001627") for model in ("1a", "2b")]
    whole = write(tmp_path / "all", [f"ShapeNetCore.v2/{name}" for name in names]) / "ShapeNetCore.v2"
    expected = {name: (name[:8], None) for name in names}
    assert listed(whole) == listed(whole.parent) == expected
    planes = dict(list(expected.items())[:2])
    assert listed(whole, only="026*") == listed(whole / "02691156") == planes
    assert listed(shutil.make_archive(tmp_path / "planes", "zip", whole, "02691156")) == planes
    assert listed(write(tmp_path / "one", names[:2])) == planes

    taxonomy = [{"synsetId": "02691156", "name": "airplane,aeroplane,plane"}]
    table = "id,synsetId,subSynsetId,modelId,split\n1,2691156,1,1a,val\n2,2691156,1,2b,train\n"
    table += "3,3001627,2,1a,test\n4,3001627,2,2b,train\n5,4379243,3,2b,test\n"
    write(whole, files={"taxonomy.json": json.dumps(taxonomy), "all.csv": table})
    assert list(listed(whole).values()) == [
        *[("airplane", "validation"), ("airplane", "train")],
        *[("03001627", "test"), ("03001627", "train")],
    ]


def test_a_model_folder_is_no_class(tmp_path):
    assert listed(write(tmp_path, ["chair/0/model.off", "chair/1/model.off"])) == {
        f"chair/{number}/model.off": ("chair", None) for number in range(2)
    }


@pytest.mark.parametrize(
    "names",
    [
        ["set/cup/model_a.obj", "set/cup/model_b.obj", "set/bed/model_a.obj"],
        ["test/cup/model.obj", "train/cup/model.obj"],
    ],
)
def test_a_class_folder_is_no_model_folder(tmp_path, names):
    classes = [label for label, _ in listed(write(tmp_path, names)).values()]
    assert classes == [name.split("/")[1] for name in sorted(names)]


def test_the_buffers_of_gltf_files_are_no_scans(tmp_path):
    files = {"cup/data/a.bin": bytes(48), "bed/b.bin": bytes(36), "cup/scan.bin": struct.pack("<f44x", 1)}
    assert [*listed(write(tmp_path, ["cup/a.gltf", "bed/b.glb"], files))] == [
        "bed/b.glb",
        "cup/a.gltf",
        "cup/scan.bin",
    ]


def test_a_table_of_points_with_a_column_of_words_is_a_cloud(tmp_path):
    write(tmp_path, files={"cup/test/a.csv": "part,x,y,z\nleg,1,2,3\ntop,2,3,4"})
    assert listed(tmp_path) == {"cup/test/a.csv": ("cup", "test")}


@pytest.mark.parametrize("pattern", ["{}/model_{:06}.obj", "{}_normal/{:06}.obj"])
def test_shrec_follows_its_tables(tmp_path, pattern):
    heading = "id,synsetId,subSynsetId,modelId\n"
    tables = {
        "train.csv": f"{heading}000001,02691156,02690373,ab\n000002,03001627,03001627,cd\n",
        "val.csv": f"{heading}000003,03001627,03001627,ef\n",
    }
    names = [pattern.format(*one) for one in [("train", 1), ("train", 2), ("val", 3), ("test", 4)]]
    found = listed(write(tmp_path, names, tables))
    assert [found[name] for name in names] == [
        *[("02691156", "train"), ("03001627", "train"), ("03001627", "validation"), (None, None)]
    ]


def test_copies_that_one_row_names_stay_in_one_split(tmp_path):
    write(tmp_path, ["normal/1.obj", "perturbed/1.obj"], {"all.csv": "id,class\n1,cup\n"})
    assert [item.group for item in render_job(Source.open(tmp_path), RenderSettings()).items] == [
        "normal/1.obj"
    ] * 2


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    st.sampled_from(["file class split", "ID Label SET", "Object_Path Category subset", "stl class use", ""]),
    st.sampled_from(["{}.off", "{}", "C:\\data\\{}.OFF", "./{}.obj"]),
    st.permutations(range(3)),
    st.booleans(),
    st.booleans(),
)
def test_a_table_may_be_saved_in_any_way(
    tmp_path_factory, separator, encoding, newline, heading, spelling, order, quoted, titled
):
    rows = [
        [spelling.format(name[:-4].lstrip("0")), label, split.title()]
        for name, (label, split) in LISTED.items()
    ]
    rows = [
        [f'"{row[at]}"' if quoted else row[at] for at in order] for row in [heading.split(), *rows] if row
    ]
    lines = ["My objects"] * (titled and bool(heading)) + [separator.join(row) for row in rows]
    folder = write(tmp_path_factory.mktemp("set"), FLAT, {"labels.csv": newline.join(lines).encode(encoding)})
    assert listed(folder) == LISTED


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x.csv": "id,class\na,cup\nA.off,bed"}, r"line 2, and .*line 3, give a.off another class"),
        ({"train.txt": "a", "test.txt": "a"}, "another split"),
        ({"x.csv": "id,class,split\na,cup,tst"}, "line 2: the split is 'tst'"),
        ({"x.csv": "id,class\na,cup,large"}, "line 2: more values"),
        ({"x.csv": "id,class\na,thé".encode("cp1252")}, "line 2: .*UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_and_can_be_set_aside(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        listed(write(tmp_path, FLAT, files))
    assert listed(tmp_path, split_file="none") == dict.fromkeys(FLAT, (None, None))


def test_a_class_that_a_table_spells_in_two_ways_is_one(tmp_path):
    write(tmp_path, FLAT, {"labels.txt": "7 thé_pot train\na The\u0301-Pot train\n"})
    assert list(listed(tmp_path).values()) == [("thé_pot", "train"), ("thé_pot", "train"), (None, None)]


@pytest.mark.parametrize(
    "files",
    [
        {"all.csv": "Object Name,Class Label,is_test\na,cup,False\na.v2,bed,True"},
        {"all.csv": "file,class,is_train\na.off,cup,1\na.v2.off,bed,0"},
        {"train.txt": "a.off cup", "test.txt": "a.v2.off\tbed"},
    ],
)
def test_other_ways_to_list_classes_and_splits(tmp_path, files):
    expected = {"a.off": ("cup", "train"), "a.v2.off": ("bed", "test")}
    assert listed(write(tmp_path, expected, files)) == expected


def test_a_pasted_name_may_hold_a_space_that_does_not_break(tmp_path):
    assert listed(write(tmp_path, FLAT, {"all.csv": "id,class\nb\xa0c,cup"}))["b c.off"] == ("cup", None)


def test_a_table_that_cuts_class_names_short_merges_no_classes(tmp_path):
    expected = {f"{name}/test/{name}_1.off": (name, "test") for name in ("bed", "flower", "flower_pot")}
    rows = "".join(f"{name}_1,{name.split('_')[0]},test\n" for name, _ in expected.values())
    assert listed(write(tmp_path, expected, {"metadata.csv": f"object_id,class,split\n{rows}"})) == expected


def test_tables_of_something_else_change_nothing(tmp_path):
    tables = {"sizes.csv": "id,volume\na,3\n", "out.csv": "sample,label,confidence\ncup/a.off,bed,0.6\n"}
    tables |= {"test_results.csv": "name,label\na,bed\n", "rooms.csv": "name,set\na,kitchen\n"}
    assert listed(write(tmp_path, ["cup/a.off", "bed/b.off"], tables))["cup/a.off"] == ("cup", None)
    with pytest.raises(InputError, match=r"sizes\.csv names objects, but gives no class"):
        listed(tmp_path, split_file=tmp_path / "sizes.csv")


def test_lists_split_the_class_folders_and_their_numbers_rename_no_class(tmp_path):
    names = ["bed/1.off", "bed/2.off", "cup/1.off", "cup/2.off", "cup/3.off"]
    lists = {"train.txt": "bed/1.off 0\ncup/2.off 1\n", "test.txt": "bed/2.off 0\r\ncup/1.off 1\r\n"}
    assert list(listed(write(tmp_path, names, lists)).values()) == [
        *[("bed", "train"), ("bed", "test"), ("cup", "test"), ("cup", "train"), (None, None)]
    ]


def test_photographs_follow_a_table_of_objects_or_of_images(tmp_path):
    write(tmp_path / "set", [f"{name}/{view}.jpg" for name in "ab" for view in (1, 2)])
    for rows in ("a,cup,train\nb,bed,test", "a/1.jpg,cup,train\na/2.jpg,cup,train\nb/1.jpg,bed,test"):
        (tmp_path / "mine.csv").write_text(f"name,label,split\n{rows}")
        job = photo_job(Source.open(tmp_path / "set"), split_file=tmp_path / "mine.csv")
        assert [(item.label, item.split) for item in job.items] == [("cup", "train"), ("bed", "test")]


@pytest.mark.parametrize("pattern", ["iLab-2M/{split}_img/{file}", "{label}/{split}_img/{file}"])
def test_ilab_keeps_its_published_split(tmp_path, pattern):
    names = [
        pattern.format(split=split, label=label, file=f"{label}-i000{number}-b0001-c0{camera}-r00-l0-f1.jpg")
        for label in ("car", "train")
        for number, split in enumerate(["test", "train", "val"])
        for camera in range(2)
    ]
    numbered = "".join(
        f"{Path(name).name} {int('train-' in name)}\n" for name in names if "train_img" in name
    )
    job = photo_job(Source.open(write(tmp_path, names, {"train_img.txt": numbered})))
    assert sorted((item.label, item.split, item.hashed_split) for item in job.items) == [
        (label, split, False) for label in ("car", "train") for split in ("test", "train", "validation")
    ]


@pytest.mark.parametrize(
    "pattern",
    [
        "cup/train/{o}_r_{a:03.0f}.png",
        "cup/train/{o}_{a:g}.png",
        "cup/train/{o}-{a:03.0f}.png",
        "train/cup/{o}_az{a:g}_el30.png",
        "cup/{o}_{a:.1f}deg.jpg",
        "{o}__{a:.0f}.png",
        "cup/{o}/{a:g}.png",
        "cup/{o}/el30_{a:03.0f}.png",
        "cup/{o}/{o}_r{a:g}.png",
    ],
)
@pytest.mark.parametrize("step", [5, 22.5, 90])
def test_views_named_by_degrees_have_a_camera_each(pattern, step):
    count = int(360 / step)
    objects = {"cup_0001": range(count), "cup_0002": range(count), "cup_0003": [0, 2, count - 1]}
    paths = [pattern.format(o=name, a=view * step) for name, views in objects.items() for view in views]
    sets, cameras = find_sets(paths, True)
    assert len(cameras) == count
    assert [[cameras.index(view) for view in one.views] for one in sets] == [
        list(v) for v in objects.values()
    ]


@pytest.mark.parametrize(
    "views",
    [
        [f"{angle:03}" for angle in range(0, 360, 2)],
        ["000", "010", "020"],
        [f"{azimuth:03}_030" for azimuth in range(0, 360, 30)],
        [f"{elevation}_{azimuth:03}" for elevation in (30, 60) for azimuth in range(0, 360, 90)],
    ],
)
def test_fine_steps_short_arcs_and_two_angles_are_degrees_too(views):
    sets, cameras = find_sets([f"cup/train/cup_{n}_{view}.png" for n in (10, 20) for view in views], True)
    assert [(one.path, one.views) for one in sets] == [(f"cup/train/cup_{n}", cameras) for n in (10, 20)]


def test_the_reported_views_by_degrees_are_twelve_cameras(filled):
    store = filled(photo_job(Source.open(INPUTS / "views-named-by-degrees")))
    assert store.manifest.cameras == [f"v{angle:03}" for angle in range(0, 360, 30)]
    assert store.available.shape == (6, 12) and store.available.all()


@pytest.mark.parametrize(
    "text",
    [
        "cup\nnight stand",
        "\ufeffclass\r\ncup\r\n\r\nnight stand\r\n",
        "1 night stand\n0 cup",
        "Classes of my set\n\ncup\nnight stand",
        "cup,0\nnight stand,1",
    ],
)
def test_a_list_of_classes_may_be_typed_in_other_ways(text):
    assert read_class_names(text.encode(), "names") == {0: "cup", 1: "night stand"}
