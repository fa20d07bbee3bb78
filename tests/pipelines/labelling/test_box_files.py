import json
import shutil

import av
import numpy as np
import pytest

from fewview_base.errors import InputError
from fewview_data.files.source import Source
from fewview_data.labelling.box_files import read_box_files

HEADER = "frame,camera,xmin,ymin,xmax,ymax\n"
BOX = [10, 20, 30, 70, 1]


def coco(names, **more):
    images = [{"id": number, "file_name": name} for number, name in enumerate(names)]
    annotations = [{"image_id": 0, "category_id": kind, "bbox": [10, 20, 20, 50]} for kind in (4, 9)]
    categories = [{"id": 4, "name": "Person"}, {"id": 9, "name": "dog"}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories} | more)


@pytest.fixture
def read(yard, tmp_path):
    def read(name, text):
        (file := tmp_path / "boxes" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
        found = read_box_files(yard.site, [Source.open(file)])[0]
        return {
            frame: [own if own is None else own.tolist() for own in each] for frame, each in found.items()
        }

    return read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("own.csv", HEADER + "3,B,10,20,30,70\n"),
        (
            "own.CSV",
            "\ufeffBoxes\nCamera;Frame;Score;xmin;ymin;xmax;ymax\n\nb;3;0,6;10,0;20;30;70\nb;3;0,1;1;1;5;5\n",
        ),
        ("B.txt", "4,-1,10,20,20,50,0.7,-1,-1,-1\n"),
        ("b.txt", "frame id x y w h\r\n4 7 10 20 20 50 37.5\r\n"),
        ("B.txt", 'Boxes\n"4";7;10,0;20;20;50;\n'),
        ("B/gt/gt.txt", "4,1,10,20,20,50,1,1,0.9\n4,2,1,1,9,9,1,3,1\n4,3,1,1,9,9,0,1,1\n"),
        ("all.json", coco(["B/0003.png"])),
        ("all.json", coco(["frames\\B_3.jpg"])),
        ("B.json", coco(["frame_000003.png"])),
    ],
)
def test_each_format_gives_the_same_box(read, name, text):
    assert read(name, text) == {3: [None, [BOX], None]}


def test_a_picture_without_boxes_is_empty_only_where_it_was_looked_at(read):
    assert read("a.json", coco(["A/1.png", "B/1.png", "B/2.png"])) == {
        1: [[BOX], [], None],
        2: [None, [], None],
    }
    rows = HEADER + "1,A,10,20,30,70\n5,B,10,20,30,70\n"
    assert read("a.csv", rows) == {1: [[BOX], [], None], 5: [[], [BOX], None]}


def test_mot_text_counts_the_pictures_of_its_own_video(yard, read):
    for name, rate in {"A": 5, "B": 10, "C": 5}.items():
        shutil.rmtree(yard.folder / name)
        with av.open(str(yard.folder / f"{name}.mp4"), "w") as container:
            stream = container.add_stream("mpeg4", rate, width=160, height=120)
            for _ in range(2 * rate):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((120, 160, 3), np.uint8))))
            container.mux(stream.encode())
    assert read("B.txt", "7,1,10,20,20,50\n8,1,1,2,3,4\n") == {3: [None, [BOX], None]}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", HEADER + "3,D,1,2,3,4", "line 2: unknown camera 'D'; the rig has A, B, C"),
        ("a.csv", HEADER + "3,A,50,50,10,40", "not its width and height"),
        ("a.csv", HEADER + "3,A,0.1,0.2,0.3,0.7", "not in the pixels of camera A's 160×120"),
        ("a.csv", HEADER + "3,A,500,200,600,700", "not in the pixels"),
        ("a.csv", HEADER + "99,A,10,20,30,70", "no box is in any of the frames"),
        ("a.csv", HEADER + "3,A,10,20,30,70\n" * 1001, "limit of 1,000 boxes"),
        ("det.txt", "1,1,1,2,3,4", "which camera it is of"),
        ("A.txt", "25,1,1,2,3,4", "has frame 25, but camera A has 24 pictures"),
        ("A.txt", "0 0.5 0.5 0.1 0.3", "line 1: a MOT row has 6 to 10 values"),
        ("A.txt", "1,1,,2,3,4,1", "left is empty"),
        ("A.txt", "1,1,nan,2,3,4", "left is 'nan'"),
        ("A.json", '[{"image_id": 1}]', "not COCO JSON with `images` and `annotations`"),
        ("A.json", coco(["door.png"]), "holds no frame number"),
        ("A.json", coco([]), "which `images` lacks"),
        ("A.json", coco(["1.png"], categories=[{"id": n, "name": "cat"} for n in (4, 9)]), "called 'person'"),
        ("A.xml", "<boxes/>", "A.xml: boxes must be in a .csv"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file_is_refused_with_the_cause(read, name, text, cause):
    with pytest.raises(InputError) as error:
        read(name, text)
    assert name in str(error.value) and cause in str(error.value)
