import json
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import trimesh
from PIL import Image

from fewview_base.errors import InputError
from fewview_data.files.lease import exclusive
from fewview_data.files.location import Location
from fewview_data.files.source import Source
from fewview_data.sources.rendering import render_job
from fewview_data.sources.scans import read_split_file
from fewview_data.store import Store
from fewview_render.render import render_file
from fewview_render.settings import RenderSettings

NAMES = ["box/test/a.off", "box/train/b.off", "box/train/c.off", "slab/train/d.off", "slab/train/d.stl"]


def write_box(path, height):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box([1, 2, height]).export(path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def meshes(tmp_path):
    for height, name in enumerate(NAMES, 1):
        write_box(tmp_path / "meshes" / name, height)
    return tmp_path / "meshes"


@pytest.fixture
def render(cli, meshes, tmp_path):
    def run(*options, source=meshes, store=tmp_path / "store"):
        return cli("render", source, store, "--size", 16, "--json", *options)

    return run


def counts(result):
    return [result.json()[key] for key in ("samples", "written", "reused")]


def test_the_store_holds_what_the_renderer_draws(render, meshes, tmp_path, cli):
    assert counts(render("--depth", "--pose", "random")) == [5, 5, 0]
    store, settings = Store.open(tmp_path / "store"), RenderSettings(size=16, pose="random", depth=True)
    assert store.names == NAMES and store.labels.tolist() == [0, 0, 0, 1, 1]
    assert store.manifest.cameras == settings.cameras()
    assert RenderSettings.from_json(store.manifest.settings) == settings
    for row, name in enumerate(NAMES):
        drawn = render_file((meshes / name).read_bytes(), name, settings)
        assert np.array_equal(store.images([row] * 12, range(12)), drawn.images)
        assert np.allclose(store.depths([row] * 12, range(12)), drawn.depths, atol=1e-3)
        assert np.array_equal(store.column("pose")[row], drawn.placement.matrix)

    summary = cli("inspect", store.location, "--json", "--picture", tmp_path / "sheet.png").json()
    assert (summary["samples"], summary["cameras"], summary["splits"]) == (5, 12, {"train": 4, "test": 1})
    assert np.asarray(Image.open(tmp_path / "sheet.png"))[20:, 150:].min() < 200
    assert cli("export", store.location, tmp_path / "png").exit_code == 0
    firsts = sorted(path.name for path in (tmp_path / "png").glob("*/*/*_v001.png"))
    assert firsts == [f"{stem}_v001.png" for stem in ("a", "b", "c", "d.off", "d.stl")]


def test_a_rerun_does_only_what_changed_and_ends_as_a_fresh_store_does(render, meshes, tmp_path):
    render()
    write_box(meshes / NAMES[1], 9)
    write_box(meshes / "arch/train/e.off", 7)
    for name in NAMES[3:]:
        (meshes / name).unlink()
    assert counts(result := render()) == [6, 2, 2] and "--prune" in result.stderr
    assert Store.open(tmp_path / "store").manifest.classes == ["arch", "box", "slab"]
    assert counts(render("--prune")) == [4, 0, 4]

    render(store=tmp_path / "fresh")
    store = Store.open(tmp_path / "store")
    assert store.fingerprint == Store.open(tmp_path / "fresh").fingerprint
    table = pd.read_parquet(tmp_path / "store" / "shards").sort_values("name")
    assert table["name"].tolist() == store.names and table["view_003"].tolist() == store.encoded(
        range(4), [3] * 4
    )


def test_a_rerun_with_nothing_to_do_and_the_reader_import_no_ray(render, meshes, tmp_path):
    render()
    script = (
        "import pickle, sys; from fewview_data.store import Store\n"
        "pickled = pickle.dumps(Store.open(sys.argv[3])); pickle.loads(pickled).images([0], [0])\n"
        "assert len(pickled) < 500 and not {'ray', 'torch', 'numba'} & set(sys.modules)\n"
        "from fewview.cli import main\n"
        "try: main()\n"
        "finally: assert not {'ray', 'torch', 'numba'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", script, "render", meshes, tmp_path / "store", "--size=16", "--json"]
    assert json.loads(subprocess.check_output(command))["reused"] == 5


def test_refusals_overwrite_nothing(render, meshes, tmp_path):
    render()
    (tmp_path / "empty").mkdir()
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "manifest.json").write_text('{"name": "an app"}')
    before = contents(tmp_path)
    with exclusive(Location.of(tmp_path / "store")):
        refusals = {"another command": render()}
    refusals |= {
        "size [16, 16], not [32, 32]": render("--size", 32),
        "other cameras": render("--layout", "dodeca20"),
        'pose "aligned", not "random"': render("--pose", "random"),
        "no mesh or point cloud": render("--prune", source=tmp_path / "empty"),
        "no such file or folder": render(source=tmp_path / "absent"),
        "has no manifest.json": render(store=meshes),
        "is not a store": render(store=meshes / NAMES[0]),
        "of something else": render(store=tmp_path / "site"),
    }
    for cause, result in refusals.items():
        assert result.exit_code == 2 and cause in result.stderr and not result.stdout
    assert contents(tmp_path) == before


def test_a_broken_mesh_is_listed_and_tried_again(render, meshes, tmp_path, cli):
    (meshes / NAMES[0]).write_text("OFF\n3 1 0\n0 0 0\n")
    result = render()
    (failure,) = result.json()["failed"]
    assert result.exit_code == 1 and counts(result) == [4, 4, 0] and failure["path"] == str(meshes / NAMES[0])
    assert (
        failure["reason"] in result.stderr and failure["reason"] in cli("inspect", tmp_path / "store").stdout
    )
    write_box(meshes / NAMES[0], 1)
    result = render()
    assert counts(result) == [5, 1, 4] and result.exit_code == 0


def test_a_damaged_shard_is_named_and_can_be_made_again(render, tmp_path, cli):
    render()
    store = Store.open(tmp_path / "store")
    image = store.encoded([0], [0])[0]
    (shard,) = [path for path, content in contents(tmp_path / "store").items() if image in content]
    shard.write_bytes(shard.read_bytes().replace(image, image[::-1]))
    with pytest.raises(InputError, match=shard.name):
        store.images([0], [0])
    verified = cli("inspect", store.location, "--verify", "--json")
    assert verified.exit_code == 1 and verified.json()["damaged"] == [str(shard)]

    shard.write_bytes(shard.read_bytes()[:-1])  # its size gives this away, so it need not be deleted
    assert cli("inspect", store.location, "--json").json()["damaged"] == [str(shard)]
    assert 0 < render().json()["written"] < 5
    assert Store.open(tmp_path / "store").fingerprint == store.fingerprint
    assert cli("inspect", store.location, "--verify").exit_code == 0


def test_a_changed_material_renders_its_mesh_again(render, tmp_path):
    folder = tmp_path / "outer" / "wrapper" / "box"
    folder.mkdir(parents=True)
    for name in "ab":
        (folder / f"{name}.obj").write_text(
            f"mtllib {name}.mtl\nusemtl m\nv 0 0 0\nv 1 0 0\nv 0 0 1\nf 1 2 3\n"
        )
        (folder / f"{name}.mtl").write_text("newmtl m\nKd 1 0 0\n")
    render(source=tmp_path / "outer")
    (folder / "b.mtl").write_text("newmtl m\nKd 0 0 1.0\n")
    assert counts(render(source=tmp_path / "outer")) == [2, 1, 1]
    images = Store.open(tmp_path / "store").images([0, 1], [0, 0])
    assert [image.sum(axis=(0, 1)).argmax() for image in images] == [0, 2]


def test_a_zip_on_s3_fills_a_store_on_s3(render, meshes, tmp_path, s3):
    render()
    archive = Location.of(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "meshes"))
    Location.of(f"{s3}/all.zip").write_bytes(archive.read_bytes())
    assert counts(render(source=f"{s3}/all.zip", store=f"{s3}/store")) == [5, 5, 0]
    assert counts(render(source=f"{s3}/all.zip", store=f"{s3}/store")) == [5, 0, 5]
    here, there = Store.open(tmp_path / "store"), Store.open(f"{s3}/store")
    assert there.fingerprint == here.fingerprint and there.encoded([4], [7]) == here.encoded([4], [7])


def write_hdf5(path, labels):
    """Each object is a pole along +y, with a wide background."""
    random = np.random.default_rng(0)
    points = random.uniform(-1, 1, (len(labels), 400, 3)).astype(np.float32)
    points[:, :200] *= [0.1, 1, 0.1]
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file.update(data=points, label=labels, mask=np.tile(np.repeat([3, -1], 200), (len(labels), 1)))


def test_scanobjectnn_hdf5_stands_upright_without_its_background(open3d, render, tmp_path):
    source = tmp_path / "h5_files"
    for variant in ("main_split", "split1"):
        write_hdf5(source / variant / "training_objectdataset.h5", [9, 10])
        write_hdf5(source / variant / "test_objectdataset.h5", [14])
    assert "2 variants" in render(source=source).stderr
    assert counts(render("--only", "main_split/*", source=source)) == [3, 3, 0]
    store = Store.open(tmp_path / "store")
    assert store.labels.tolist() == [14, 9, 10] and store.split("test").tolist() == [0]
    assert [store.manifest.classes[label] for label in store.labels] == ["toilet", "table", "bed"]
    drawn = store.images([0], [0])[0] < 250
    assert drawn.any(axis=1).sum() > 2 * drawn.any(axis=0).sum()

    (source / "main_split" / "test_objectdataset.h5").write_text("cut short")
    result = render("--prune", source=source / "main_split")
    assert result.exit_code == 1 and result.json()["samples"] == 3


def test_scanobjectnn_bin_files_follow_the_published_split(shared_data, tmp_path):
    lists = shared_data("scanobjectnn-lists")
    (tmp_path / "bag").mkdir()
    for name in ("005_00020", "014_00018", "014_00018_part", "014_00018_indices", "unlisted"):
        (tmp_path / "bag" / f"{name}.bin").touch()
    job = render_job(
        Source.open(tmp_path), RenderSettings(), split_file=Location.of(lists / "main_split.txt")
    )
    assert [(item.label, item.split) for item in job.items] == [
        ("bag", "train"),
        ("bag", "test"),
        (None, None),
    ]
    assert job.manifest.classes == (lists / "shape_names_ext.txt").read_text().split()


def test_a_split_file_may_be_saved_in_other_ways_but_is_never_guessed_at():
    expected = {"a.bin": ("table", "train"), "b.bin": ("bag", "test")}
    for content in (b"a.bin\t9\nb.bin\t0\tt\n", b'\xef\xbb\xbf"A.bin";9;\r\n\r\n;;\r\nb.bin, 0, T'):
        assert read_split_file(content, "list") == expected
    for content in (b"a.bin\t15", b"a.bin\t1\ttrain", b"name\tlabel", b"a.bin 1\na.bin 1 t"):
        with pytest.raises(InputError, match=r"list, line \d"):
            read_split_file(content, "list")


@pytest.mark.parametrize("on_s3", [False, True])
def test_a_small_render_needs_no_ray_and_gives_the_same_store(on_s3, shape_store, tmp_path, request):
    store = request.getfixturevalue("s3") if on_s3 else tmp_path / "store"
    script = "import sys; sys.modules['ray'] = None; from fewview.cli import main; main()"
    arguments = ["render", shape_store.parent / "meshes", store, "--size", "32", "--json"]
    printed = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert printed.returncode == 0, printed.stderr
    assert json.loads(printed.stdout)["written"] == 66
    assert Store.open(store).fingerprint == Store.open(shape_store).fingerprint
