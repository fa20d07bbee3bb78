import json
import shutil
from contextlib import nullcontext
from unittest.mock import patch

import pytest
from PIL import Image

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.inspection import summary
from fewview_data.sources.camera_folders import refuse_camera_folders
from fewview_data.sources.folders import locate
from fewview_data.sources.prepare import photo_job
from fewview_data.sources.rendering import render_job
from fewview_data.store import Store
from fewview_data.store.commits import CommitLog
from fewview_render.settings import RenderSettings

NAMES = ["bed/train/0.off", "bed/train/1.off", "bed/train/2.off", "cup/train/0.off", "cup/test/1.off"]


def write_wedge(path, height):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"OFF\n4 3 0\n0 0 0\n3 0 0\n0 2 0\n0 0 {height}\n3 0 1 3\n3 0 2 3\n3 1 2 3\n")


def move(folder, old, new):
    (folder / new).parent.mkdir(parents=True, exist_ok=True)
    (folder / old).rename(folder / new)


def as_released(store):
    """Strip the commit records of what format 1 did not write."""
    for record in (store.location.local / "commits").iterdir():
        commit = json.loads(record.read_text())
        commit["entries"] = [dict(list(entry.items())[:9]) for entry in commit["entries"]]
        record.write_text(json.dumps(commit))
    return Store.open(store.location)


@pytest.fixture
def meshes(tmp_path):
    for height, name in enumerate(NAMES, 1):
        write_wedge(tmp_path / "meshes" / name, height)
    return tmp_path / "meshes"


def job(folder, only="*", **settings):
    return render_job(Source.open(folder), RenderSettings(size=16, **settings), only)


@pytest.mark.parametrize("pose", ["aligned", "random"])
@pytest.mark.parametrize("version", [1, 2])
def test_moved_meshes_move_and_deleted_ones_stay(filled, meshes, pose, version):
    store = filled(job(meshes, pose=pose), version=version)
    if version == 1:
        store = as_released(store)
        assert filled(job(meshes, pose=pose)).fingerprint == store.fingerprint
    move(meshes, "bed/train/1.off", "bed/test/1.off")
    move(meshes, "bed/train/2.off", "cup/train/2.off")
    (meshes / "bed/train/0.off").unlink()
    store = filled(job(meshes, pose=pose))
    assert store.manifest.version == version
    assert set(store.names) == {NAMES[0], "bed/test/1.off", "cup/train/2.off", *NAMES[3:]}


def test_a_move_survives_a_kill_a_new_name_and_an_edit(filled, meshes):
    filled(job(meshes))
    move(meshes, "bed/train/1.off", "bed/test/other.off")
    move(meshes, "bed/train/2.off", "bed/test/2.off")
    write_wedge(meshes / "bed/test/2.off", 9)
    with patch.object(CommitLog, "compact", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        filled(job(meshes))
    assert filled(job(meshes)).fingerprint == filled(job(meshes), "fresh").fingerprint


def test_another_source_that_numbers_its_files_alike_replaces_nothing(filled, meshes, tmp_path):
    filled(job(meshes))
    write_wedge(tmp_path / "more/bed/test/0.off", 9)
    assert len(filled(job(tmp_path / "more"))) == 6


def test_moved_photographs_move(filled, tmp_path):
    for level, name in enumerate(f"cup/train/{one}/{view}.png" for one in "ab" for view in (1, 2)):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 8), level).save(tmp_path / "photos" / name)
    old = as_released(filled(photo_job(Source.open(tmp_path / "photos")), version=1))
    move(tmp_path / "photos", "cup/train/a", "cup/test/a")
    for name in ("store", "fresh"):
        store = filled(photo_job(Source.open(tmp_path / "photos")), name)
        assert store.names == ["cup/test/a", "cup/train/b"] and store.content_keys == old.content_keys


def test_copies_are_counted_in_any_pose_and_format(filled, meshes):
    shutil.copy(meshes / NAMES[3], meshes / "cup/test/copy.off")
    old, posed_old = (
        as_released(filled(job(meshes, pose=pose), f"old-{pose}", version=1))
        for pose in ("aligned", "random")
    )
    new, posed = (filled(job(meshes, pose=pose), pose) for pose in ("aligned", "random"))
    assert old.content_keys == new.content_keys == posed.content_keys and len(set(new.content_keys)) == 5
    assert posed.rows_with(posed_old.content_keys[:2]).tolist() == [0, 1]
    for store in (old, new, posed):
        assert (summary(store)["repeated"], summary(store)["repeated_samples"]) == (1, ["cup/test/copy.off"])


def test_a_filter_changes_no_name_and_no_class(filled, tmp_path):
    names = [f"{label}/{number:03}/model.off" for label in ("chair", "table") for number in range(2)]
    for height, name in enumerate(names, 1):
        write_wedge(tmp_path / "meshes" / name, height)
    assert filled(job(tmp_path / "meshes", "chair/*")).manifest.classes == ["chair"]
    store = filled(job(tmp_path / "meshes", "table/*"))
    assert store.names == names and store.labels.tolist() == [0, 0, 1, 1]
    assert not any("--prune" in note for note in store.status.notes)


def test_a_class_may_be_spelt_otherwise_in_the_test_folder():
    paths = ["test/Night Stand/a", "train/night_stand/b", "train/a/c", "train/A/d", "test/A/e", "test/a/f"]
    assert [place.label for place in locate(paths)] == ["night_stand", "night_stand", "a", "A", "A", "a"]


@pytest.mark.parametrize(
    ("pattern", "folders", "numbers", "refused"),
    [
        ("{f}/{n}.jpg", "C1 C2 C3 C4", range(100, 1600, 5), True),
        ("{f}/{n}.jpg", "1 2 3 4", range(600), True),
        ("hall/{f}/{f}_{n}.jpg", "cam0 cam1", range(3), True),
        ("{f}/frame_{n:03}.jpg", "door window", range(10), True),
        ("{f}/{n:06}.jpg", "door window", range(10), True),
        ("{f}/{n}.jpg", "a/cam1 a/cam2 b/cam1 b/cam2", range(50), True),
        ("{f}/{n}.jpg", "mug vase", range(12), False),
        ("{f}/{f}__{n}.png", "obj1 obj2", range(0, 360, 5), False),
        ("{f}/{n}.jpg", "cup/c1 cup/c2 car/c1", range(300), False),
        ("{f}/{n}.jpg", "camera/train/camera1 camera/test/camera2", range(12), False),
    ],
)
def test_folders_of_frames_are_not_taken_for_objects(pattern, folders, numbers, refused):
    paths = [pattern.format(f=folder, n=number) for folder in folders.split() for number in numbers]
    with pytest.raises(InputError, match=r"no rig\.yaml") if refused else nullcontext():
        refuse_camera_folders("set", paths)
