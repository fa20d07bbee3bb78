"""A store that 0.2.0 rendered keeps its up axis, and never mixes its pictures with corrected ones."""

import numpy as np
import pytest
import trimesh

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.sources.rendering import render_job
from fewview_render.render import render_file
from fewview_render.settings import RenderSettings

NEW, OLD = RenderSettings(size=16), RenderSettings(size=16, version=1, revision=0)
POST = trimesh.creation.box([1, 4, 2])
TWO_SIDED = "mtllib m.mtl\nv 0 0 0\nv 1 0 0\nv 0 0 1\nusemtl red\nf 1 2 3\nusemtl blue\nf 3 2 1\n"


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "meshes/thing/train"
    folder.mkdir(parents=True)
    for name in ("post.obj", "post.off"):
        POST.export(folder / name)
    (folder / "m.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl blue\nKd 0 0 1\n")
    return folder


@pytest.fixture
def render(filled, source):
    def run(settings, earlier=None, only="*", **options):
        job = render_job(Source.open(source.parents[1]), settings, only, earlier=earlier and earlier.manifest)
        return filled(job, version=1, **options)

    return run


def views(store, name):
    return np.asarray(store.images([store.names.index(f"thing/train/{name}")] * 12, range(12)))


def test_obj_is_y_up_in_a_new_store_and_stays_z_up_in_an_old_one(render, source):
    def drawn(up):
        return render_file((source / "post.off").read_bytes(), "a.off", RenderSettings(size=16, up=up)).images

    assert np.array_equal(views(render(NEW, name="new"), "post.obj"), drawn("y"))
    old = render(OLD)
    assert not {"version", "revision"} & old.manifest.settings.keys()
    again = render(NEW, old)
    assert np.array_equal(views(again, "post.obj"), drawn("z"))
    assert again.fingerprint == old.fingerprint


def test_a_store_of_files_that_were_always_read_right_is_left_alone(render, tmp_path):
    old = render(OLD, only="*.off")
    files = {path: path.read_bytes() for path in (tmp_path / "store").rglob("*.[jp]*")}
    render(NEW, old, only="*.off")
    assert {path: path.read_bytes() for path in (tmp_path / "store").rglob("*.[jp]*")} == files


def test_a_rerun_draws_all_samples_of_a_revised_kind_again(render, source):
    (source / "a.obj").write_text(TWO_SIDED)
    (source / "refused.obj").write_text(TWO_SIDED.replace("red", "clear"))
    (source / "m.mtl").write_text((source / "m.mtl").read_text() + "newmtl clear\nKe spectral a.rfl\n")
    old = render(OLD)
    assert len(old) == 4 and views(old, "a.obj")[0, 10, 5].argmax() == 2
    (source / "b.obj").write_text(TWO_SIDED)
    new = render(NEW, old)
    assert np.array_equal(views(new, "a.obj"), views(new, "b.obj"))
    assert [views(new, "a.obj")[camera, 10, column].argmax() for camera, column in [(0, 5), (6, 10)]] == [
        0,
        2,
    ]
    assert "thing/train/refused.obj" not in new.names and "3 samples were drawn" in new.status.notes[-1]
    assert not any("drawn" in note for note in render(NEW, new).status.notes)


def test_a_rerun_that_would_leave_old_pictures_behind_is_refused(render, source):
    (source / "a.obj").write_text(TWO_SIDED)
    old = render(OLD)
    with pytest.raises(InputError, match=r"leave out 1, such as thing/train/a\.obj"):
        render(NEW, old, only="*post*")
    (source / "a.obj").unlink()
    with pytest.raises(InputError, match="--prune"):
        render(NEW, old)
    assert len(render(NEW, old, prune=True)) == 2
