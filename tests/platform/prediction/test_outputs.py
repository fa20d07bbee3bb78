import av
import numpy as np
import pandas as pd
import pytest

from fewview.prediction.outputs.files import AnsweredInput, OutputFiles
from fewview.prediction.samples import Sample, SampleSource
from fewview_base.errors import InputError
from fewview_base.progress import no_progress
from fewview_data.rigs.drawing import CHOSEN
from fewview_data.store.manifest import Manifest
from fewview_render.camera import Camera

CAMERAS = [Camera.looking_at(name, 64, 48, 50, (x, -3, 3), (2, 2, 0)) for name, x in [("in", 0), ("out", 4)]]
GROUND = {"x": [0, 4], "y": [0, 4], "cell": 0.1}
RIG = Manifest(kind="frames", size=(48, 64), cameras=CAMERAS, settings={"ground": GROUND})
OBJECTS = Manifest(kind="objects", size=(8, 8), cameras=["a", "b"])


def walk(name="site"):
    """One walker in frames 0 and 5, a second in 5, and nobody in 10."""
    first, second = {"x": 1.0, "y": 1.0, "score": 0.9}, {"x": 3.0, "y": 3.5, "score": 0.95}
    frames = [([first], [0]), ([second, first | {"x": 1.3}], [1, 0]), ([], [1])]
    rows = {
        number: {"frame": 5 * number, "time": number / 4, "cameras": cameras, "people": people}
        for number, (people, cameras) in enumerate(frames)
    }
    source = SampleSource(3, lambda number: Sample("", lambda camera: np.full((48, 64), 200, np.uint8)))
    return AnsweredInput(name, source, rows)


def write(manifest, inputs, **paths):
    files = OutputFiles(**{option: str(path) for option, path in paths.items()})
    files.check(manifest)
    return files.write(manifest, inputs, no_progress)


def test_people_and_counts_as_tables(tmp_path):
    for _ in range(2):  # the second replaces the first
        said = write(RIG, [walk()], out=tmp_path / "people.csv", counts=tmp_path / "counts.parquet")
    assert said[0] == "1.0 people a frame, at most 2 in frame 5 (0:00:00); 2 tracks"
    assert (tmp_path / "people.csv").read_text().splitlines() == [
        "frame,time,track,x,y,score,cameras",
        "0,0.0,1,1.0,1.0,0.9,in",
        "5,0.25,1,1.3,1.0,0.9,out in",
        "5,0.25,2,3.0,3.5,0.95,out in",
    ]
    counts = pd.read_parquet(tmp_path / "counts.parquet")
    assert counts[["frame", "people", "tracks_so_far"]].to_numpy().tolist() == [
        [0, 1, 1],
        [5, 2, 2],
        [10, 0, 2],
    ]
    assert counts["cameras"][1].tolist() == ["out", "in"]


def test_each_input_has_its_own_tracks_and_nobody_gives_a_header(tmp_path):
    write(RIG, [walk("monday"), walk("friday")], out=tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv")
    assert table.groupby("input")["track"].agg(list).to_dict() == {"friday": [1, 1, 2], "monday": [1, 1, 2]}
    empty = walk()
    write(RIG, [AnsweredInput("", empty.source, {2: empty.rows[2]})], out=tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "frame,time,track,x,y,score,cameras\n"


def test_classes_stay_text_in_a_spreadsheet(tmp_path):
    row = {"sample": "=1+1", "label": "chair", "confidence": 0.5, "cameras": [1, 0]}
    write(OBJECTS, [AnsweredInput("", walk().source, {0: row})], out=tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "sample,label,confidence,cameras\n'=1+1,chair,0.5,b a\n"


def test_the_video_marks_the_chosen_cameras(tmp_path):
    for _ in range(2):
        write(RIG, [walk()], video=tmp_path / "a.mp4")
    with av.open(str(tmp_path / "a.mp4")) as container:
        assert container.streams.video[0].average_rate == 4
        pictures = [frame.to_ndarray(format="rgb24").astype(int) for frame in container.decode(video=0)]
    edges = [[np.abs(picture[1, x] - CHOSEN).max() < 60 for x in (250, 650)] for picture in pictures]
    assert edges == [[True, False], [True, True], [False, True]]


@pytest.mark.parametrize("name", ["people.csv", "people.parquet", "C1.mp4"])
def test_no_other_file_is_replaced(tmp_path, name):
    (file := tmp_path / name).write_text("frame,person,x,y\n")
    with pytest.raises(InputError, match="exists and is not from `fewview predict`"):
        write(RIG, [walk()], **{"video" if "mp4" in name else "out": file})
    assert file.read_text() == "frame,person,x,y\n"


def test_wrong_names_are_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    for manifest, paths, cause in [
        (RIG, {"out": "a.xlsx"}, "must end in .csv or .parquet"),
        (RIG, {"out": "a.csv", "counts": "a.csv"}, "a file of their own"),
        (RIG, {"out": "file/a.csv"}, "cannot be written"),
        (OBJECTS, {"video": "a.mp4"}, "for runs that detect people"),
    ]:
        with pytest.raises(InputError, match=cause):
            OutputFiles(**{option: str(tmp_path / name) for option, name in paths.items()}).check(manifest)


def test_the_command_writes_what_it_predicts(cli, hall, tmp_path):
    result = cli(
        "predict", hall / "run", hall / "store", "--split", "test", "--out", tmp_path / "a.csv", "--json"
    )
    expected = [(row["frame"], each["x"]) for row in result.json()["predictions"] for each in row["people"]]
    assert sorted(pd.read_csv(tmp_path / "a.csv")[["frame", "x"]].itertuples(index=False)) == sorted(expected)
