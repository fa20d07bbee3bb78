"""The Parquet files of a store: one row a sample, one column a camera."""

import functools
import hashlib
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.store.manifest import Manifest

SHARDS = "shards"
ROW_GROUP_BYTES = 64 << 10  # about what is read to reach one image


def view_column(camera: int) -> str:
    return f"view_{camera:03}"


def depth_column(camera: int) -> str:
    return f"depth_{camera:03}"


def shard_schema(manifest: Manifest, columns: dict[str, pa.DataType]) -> pa.Schema:
    cameras = range(manifest.camera_count)
    images = [*map(view_column, cameras), *map(depth_column, cameras if manifest.depth else ())]
    texts = dict.fromkeys(["name", "label", "split"], pa.string())
    return pa.schema(texts | columns | dict.fromkeys(images, pa.binary()))


def row_digest(values: dict[str, Any]) -> str:
    digest = hashlib.sha256()
    for column, value in sorted(values.items()):
        if value is not None:
            content = value if isinstance(value, bytes) else repr(value).encode()
            digest.update(f"{column}:{len(content)}:".encode() + content)
    return digest.hexdigest()[:32]


def shard_file(store: Location, shard: str) -> Location:
    return store / SHARDS / f"{shard}.parquet"


def write_shard(store: Location, table: pa.Table) -> str:
    """Write under a name that is never used again, so that a shard cannot change under a reader."""
    widest = max(column.nbytes for column in table.columns)
    buffer = pa.BufferOutputStream()
    pq.write_table(
        table,
        buffer,
        row_group_size=max(1, ROW_GROUP_BYTES * len(table) // widest),
        compression="none",  # the images are compressed already
        use_dictionary=False,
        write_statistics=False,
        write_page_checksum=True,
    )
    shard = uuid.uuid4().hex
    shard_file(store, shard).write_bytes(buffer.getvalue().to_pybytes())
    return shard


def read_shard(file: Location, columns: Sequence[str] | None = None) -> pa.Table:
    return next(iter(_read(file, [(None, columns)])))


def read_cells(file: Location, cells: Sequence[tuple[int, str]]) -> list[Any]:
    """The value at each (row, column), reading no row group or column that is not asked for."""
    group_rows = _footer(file).row_group(0).num_rows
    wanted: dict[int, set[str]] = {}
    for row, column in cells:
        wanted.setdefault(row // group_rows, set()).add(column)
    tables = dict(zip(wanted, _read(file, [(g, list(c)) for g, c in wanted.items()]), strict=True))
    return [tables[row // group_rows][column][row % group_rows].as_py() for row, column in cells]


def _read(file: Location, parts: Iterable[tuple[int | None, Sequence[str] | None]]) -> list[pa.Table]:
    footer = _footer(file)
    try:
        with file.open() as handle:
            shard = pq.ParquetFile(handle, metadata=footer, pre_buffer=False, page_checksum_verification=True)
            return [
                shard.read(columns, use_threads=False)
                if group is None
                else shard.read_row_group(group, columns, use_threads=False)
                for group, columns in parts
            ]
    except (OSError, pa.ArrowInvalid) as error:
        raise _unreadable(file, error) from None


@functools.lru_cache(maxsize=512)
def _footer(file: Location) -> pq.FileMetaData:
    try:
        with file.open() as handle:
            return pq.read_metadata(handle)
    except (OSError, pa.ArrowInvalid) as error:
        raise _unreadable(file, error) from None


def _unreadable(file: Location, error: Exception) -> InputError:
    if isinstance(error, FileNotFoundError):
        return InputError(
            f"{file} is gone. If the store was filled again meanwhile, run this command anew; otherwise fill "
            "it again, which redoes only this shard's samples."
        )
    return InputError(
        f"{file} cannot be read ({error}). If it is damaged, delete it and fill the store again: "
        "only its samples are redone."
    )
