"""Predictions as CSV or Parquet: a row for each person, frame or object."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from fewview.prediction.episodes import PredictionRow
from fewview.prediction.outputs.tracks import Recording
from fewview_base.spreadsheets import to_csv
from fewview_data.files.location import Location

TEXT, WHOLE, NUMBER = pa.string(), pa.int64(), pa.float64()
CAMERAS = pa.list_(TEXT)
PEOPLE = {"frame": WHOLE, "time": NUMBER, "track": WHOLE, "x": NUMBER, "y": NUMBER, "score": NUMBER}
COUNTS = {"frame": WHOLE, "time": NUMBER, "people": WHOLE, "tracks_so_far": WHOLE}
CLASSES = {"sample": TEXT, "label": TEXT, "confidence": NUMBER}
HEADERS = [[*columns, "cameras"] for columns in (PEOPLE, COUNTS, CLASSES)]


def people_table(recordings: Sequence[Recording], names: list[str]) -> pa.Table:
    rows = (
        (recording.name, each.frame, each.time, number, *person, each.cameras)
        for recording in recordings
        for each in recording.frames
        for number, person in sorted(zip(each.tracks.tolist(), each.people.tolist(), strict=True))
    )
    return _table(PEOPLE, rows, names)


def count_table(recordings: Sequence[Recording], names: list[str]) -> pa.Table:
    rows = []
    for recording in recordings:
        so_far = 0
        for each in recording.frames:
            so_far = int(each.tracks.max(initial=so_far))  # tracks are numbered as they begin
            rows.append((recording.name, each.frame, each.time, len(each.people), so_far, each.cameras))
    return _table(COUNTS, rows, names)


def class_table(answers: Iterable[tuple[str, PredictionRow]], names: list[str]) -> pa.Table:
    rows = ((name, *(row[column] for column in CLASSES), row["cameras"]) for name, row in answers)
    return _table(CLASSES, rows, names)


def _table(columns: dict[str, pa.DataType], rows: Iterable[tuple], names: list[str]) -> pa.Table:
    """Each row is the input's name, its `columns`, and the numbers of its cameras."""
    schema = pa.schema({"input": TEXT} | columns | {"cameras": CAMERAS})
    *values, cameras = [*zip(*rows, strict=True)] or [()] * len(schema)
    return pa.table([*values, [[names[camera] for camera in used] for used in cameras]], schema=schema)


def write_table(file: Location, table: pa.Table, named: bool) -> None:
    """The inputs are `named` where there are several."""
    table = table if named else table.drop_columns("input")
    if _is_parquet(file):
        content = pa.BufferOutputStream()
        pq.write_table(table, content)
        return file.write_bytes(content.getvalue().to_pybytes())
    rows = table.to_pandas()
    file.write_bytes(to_csv(rows.assign(cameras=rows["cameras"].map(" ".join))).encode())


def is_own_table(file: Location) -> bool:
    with file.open() as content:
        try:
            if _is_parquet(file):
                header = pq.read_schema(content).names
            else:
                header = content.read(200).splitlines()[0].decode().split(",")
        except (pa.ArrowInvalid, UnicodeDecodeError):
            return False
    return [column for column in header if column != "input"] in HEADERS


def _is_parquet(file: Location) -> bool:
    return file.name.lower().endswith(".parquet")
