import io

import numpy as np
import pandas as pd
import pytest

from fewview_base.errors import InputError
from fewview_render.readers import read_geometry
from fewview_render.settings import RenderSettings

random = np.random.default_rng(0)
POINTS = random.normal(size=(60, 3)).round(4)
NORMALS = (POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True)).round(4)
COLOURS = random.integers(0, 256, (60, 3))
FRAME = pd.DataFrame(
    dict(zip(["x", "y", "z", "nx", "ny", "nz"], [*POINTS.T, *NORMALS.T], strict=True))
    | dict(zip("rgb", COLOURS.T, strict=True))
    | {"intensity": random.integers(0, 256, 60), "label": random.integers(0, 5, 60), "alpha": 255}
    | {"time": random.normal(size=60), "part": "leg"}
)


def read(text):
    return read_geometry(text.encode(), "a.xyz", RenderSettings())


def assert_holds(cloud, names):
    assert np.array_equal(cloud.vertices, POINTS)
    assert np.array_equal(cloud.colours, COLOURS if "r" in names else None)
    assert np.array_equal(cloud.normals, NORMALS if "nx" in names else None)


@pytest.mark.parametrize("seed", range(24))
def test_a_heading_names_the_columns_in_any_order(seed):
    random = np.random.default_rng(seed)
    groups = [["r", "g", "b"], ["nx", "ny", "nz"], ["intensity"], ["time"], ["part"]]
    names = ["x", "y", "z", *(name for group in groups if random.random() < 0.5 for name in group)]
    frame = FRAME[random.permutation(names)].rename(columns=str.upper if seed % 3 else str)
    frame.index = random.permutation(60) if seed % 4 < 3 else range(60)
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), (" ", ".")][seed % 4]
    title = "Scan 7 of 12\n" * (seed % 5 == 0)
    assert_holds(read(title + frame.to_csv(sep=separator, decimal=decimal, index=seed < 16)), names)


@pytest.mark.parametrize(
    "heading", ["//X,Y,Z,R,G,B\n60", "# x y z red green blue", "X (m);Y (m);Z (m);R;G;B"]
)
def test_headings_as_programs_write_them(heading):
    assert_holds(read(f"{heading}\n" + FRAME[[*"xyzrgb"]].to_csv(header=False, index=False)), "r")


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_a_data_frame_without_names(index, header):
    assert_holds(read(pd.DataFrame(POINTS).to_csv(index=index, header=header)), "")


@pytest.mark.parametrize(
    "columns",
    [
        "intensity label",
        "intensity r g b",
        "time r g b",
        "r g b label",
        "r g b alpha",
        "r g b time",
        "nx ny nz label",
        "intensity r g b label",
        "intensity r g b label label",
        "intensity nx ny nz label label",
        "r g b label label",
        "intensity r g b nx ny nz",
        "r g b nx ny nz label",
        "nx ny nz time r g b alpha",
        "time time time time label",
    ],
)
def test_without_a_heading_the_values_tell_the_columns(columns):
    names = ["x", "y", "z", *columns.split()]
    assert_holds(read(FRAME[names].to_csv(header=False, index=False)), names)
    array = io.BytesIO()
    np.save(array, FRAME[names].to_numpy())
    assert_holds(read_geometry(array.getvalue(), "a.npy", RenderSettings()), names)


@pytest.mark.parametrize(
    "heading",
    [
        "id,pos_x,pos_y,pos_z,color_red,color_green,color_blue",
        "serial,X_m,Y_m,Z_m,colors:0,colors:1,colors:2",
        "Point,Easting,Northing,Elevation,R,G,B",
        ",a,b,c,d,e,f",
    ],
)
def test_other_names_for_the_columns(heading):
    assert_holds(read(f"{heading}\n" + FRAME[[*"xyzrgb"]].set_index(FRAME.label).to_csv(header=False)), "r")


def plain(*colour):
    return np.tile(colour, (60, 1))


SHADED = FRAME.intensity.to_numpy()[:, None] * [3, 2, 1] // 3


@pytest.mark.parametrize(
    ("columns", "colours"),
    [
        ([FRAME.intensity, plain(0, 0, 255)], plain(0, 0, 255)),
        ([plain(220, 20, 20), FRAME.intensity], plain(220, 20, 20)),
        ([plain(0.8, 0.2, 0.2, 1)], plain(204, 51, 51)),
        ([SHADED, COLOURS[:, 0]], SHADED),
        ([COLOURS[:, 0], SHADED], SHADED),
        ([COLOURS * 257], COLOURS),
        ([FRAME.intensity * 257, FRAME.label, FRAME.label], None),
        ([FRAME.intensity, COLOURS * 257], COLOURS),
        ([FRAME.intensity * 257, COLOURS], COLOURS),
        ([COLOURS / 255, (POINTS - POINTS.min()) / np.ptp(POINTS)], COLOURS),
    ],
)
def test_colours_are_told_from_their_neighbours(columns, colours):
    text = pd.DataFrame(np.column_stack([POINTS, *columns])).to_csv(header=False, index=False)
    assert np.array_equal(read(text).colours, colours)


@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", "#NAME?", "#WERT!", "#####", "1.#QNAN"])
@pytest.mark.parametrize(("row", "line"), [("{0},1,1", 2), ("{0},{0},{0}", 1), ("1,{0},1", 3)])
def test_a_spreadsheets_error_is_no_comment(error, row, line):
    rows = ["0,0,0", "1,2,3 # a remark", "#4,4,4"]
    rows.insert(line - 1, row.format(error))
    with pytest.raises(InputError) as caught:
        read("\n".join(rows))
    assert str(caught.value) == f"line {line}: {error!r} is not a finite number"


def test_an_error_in_a_column_that_is_not_drawn_does_no_harm():
    assert read("ratio,x,y,z\n#DIV/0!,1,2,3\n7,4,5,6").vertices.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("note", [None, [1.5, None] * 30])
def test_empty_cells_shift_no_column(separator, note):
    frame = FRAME.assign(note=note)
    assert_holds(read(frame[["note", *"xyzrgb"]].to_csv(sep=separator)), "r")
    assert_holds(read(frame[[*"xyz", "note"]].to_csv(sep=separator)), "")
    with pytest.raises(InputError, match=r"line [23]: 'empty' is not"):
        read(FRAME.assign(y=note)[[*"xyzr"]].to_csv(sep=separator))
