import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.rigs.annotations.labelled_frames import format_labelled_frames, parse_labelled_frames
from fewview_data.rigs.prepare import rig_job
from fewview_data.store import Store

RIG = """
ground: {x: [0, 4], y: [0, 4], cell: 0.5}
cameras:
  A: {K: [[32, 0, 31.5], [0, 32, 23.5], [0, 0, 1]], rvec: [3.14159, 0, 0], tvec: [-2, 2, 4]}
"""


@pytest.fixture
def site(tmp_path, write_video):
    write_video(tmp_path / "site" / "A.mp4", range(60))
    (tmp_path / "site" / "rig.yaml").write_text(RIG)
    return tmp_path / "site"


def label(site, frames, statement=None):
    (site / "people.csv").write_text("frame,person,x,y\n" + "".join(f"{frame},1,2,2\n" for frame in frames))
    if statement:
        (site / "labels.yaml").write_text(statement)


def head_counts(site, **options):
    items = rig_job(Source.open(site), None, None, **options).items
    return {int(item.name): None if (rows := item.columns["people"]) is None else len(rows) for item in items}


def test_frames_outside_the_rows_span_are_unlabelled(site):
    label(site, [2, 4])
    assert head_counts(site) == dict.fromkeys(range(60)) | {2: 1, 3: 0, 4: 1}
    assert head_counts(site, every=4) == dict.fromkeys(range(0, 60, 4)) | {4: 1}


@pytest.mark.parametrize(
    ("frames", "labelled"),
    [("all", range(60)), ("0-5, 40", [*range(6), 40]), ("[2, 4 to 999 Every 20]", [2, 4, 24, 44])],
)
def test_the_user_says_which_frames_were_labelled(site, frames, labelled):
    label(site, [2, 4], f"frames: {frames}")
    assert head_counts(site) == dict.fromkeys(labelled, 0) | {2: 1, 4: 1}


@pytest.mark.parametrize(
    ("rows", "statement", "message"),
    [
        ([2, 4], "frames: [0, 59]", "has a row in frame 2, which labels.yaml does not list"),
        ([2], "frames: 9-0", "frames holds '9-0'"),
        ([2], "frame: 0-9", "Did you mean 'frames'"),
        ([70], "frames: 70", "the cameras recorded none of the labelled frames"),
        (range(1, 60, 2), None, "such as `frames: 1-59 every 2`"),
    ],
)
def test_labelled_frames_that_are_in_doubt_are_refused(site, rows, statement, message):
    label(site, rows, statement)
    with pytest.raises(InputError, match=message):
        head_counts(site)


def test_any_frames_are_written_and_read_back():
    assert "frames: 0-3, 10-30 every 10, 31\n" in format_labelled_frames([0, 1, 2, 3, 10, 20, 30, 31])
    rng = np.random.default_rng(0)
    for _ in range(50):
        frames = np.flatnonzero(rng.random(rng.integers(200)) < rng.random()).tolist()
        read = parse_labelled_frames(format_labelled_frames(frames, "a: b").encode(), "file")
        assert ([frame for run in read.runs for frame in run], read.model) == (frames, "a: b")


def test_a_store_follows_its_labels_and_says_who_made_them(cli, site, tmp_path, number_in):
    def prepared():
        assert cli("prepare", site, tmp_path / "store", "--every", 10).exit_code == 0
        return Store.open(tmp_path / "store")

    label(site, [0, 50], "model: some/detector")
    store = prepared()
    assert store.manifest.label_model == "some/detector"
    assert [number_in(image) for image in store.images(range(6), [0] * 6)] == [0, 10, 20, 30, 40, 50]
    assert store.column("time") == [0, 0.4, 0.8, 1.2, 1.6, 2]

    label(site, [0, 50], "frames: 0, 10, 50")
    store = prepared()
    assert store.manifest.label_model is None
    assert [people is not None for people in store.column("people")] == [1, 1, 0, 0, 0, 1]
