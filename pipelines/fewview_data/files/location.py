"""A path that is either a folder on disk or an s3:// address."""

import contextlib
import functools
import os
import shutil
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import urlencode

import pyarrow as pa
from pyarrow import fs

from fewview_base.errors import InputError

S3 = "s3://"
OWN_PREFIX = ".fewview-"  # locks, leases and half-written files
Claim = Literal["export", "evaluation"]


@dataclass(frozen=True, order=True)
class Location:
    address: str
    """An absolute path or s3://bucket/key, so that it means the same in every process."""

    @classmethod
    def of(cls, where: "str | Path | Location") -> "Location":
        text = str(where)
        if text.startswith(S3) and text.removeprefix(S3).strip("/"):
            return cls(text.rstrip("/"))
        if not text or "://" in text:
            raise InputError(f"{text!r}: give a folder or an address of the form s3://bucket/folder")
        return cls(str(Path(text).expanduser().resolve()))

    def __str__(self) -> str:
        return self.address

    def __truediv__(self, part: str) -> "Location":
        return Location(f"{self.address.rstrip('/')}/{part}")

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return Location(self.address.rpartition("/")[0] or "/")

    @property
    def local(self) -> Path | None:
        return None if self.address.startswith(S3) else Path(self.address)

    @property
    def path(self) -> str:
        """The path within `filesystem`."""
        return self.address.removeprefix(S3)

    @property
    def filesystem(self) -> fs.FileSystem:
        if self.local:
            return fs.LocalFileSystem()
        environment = tuple(sorted(pair for pair in os.environ.items() if pair[0].startswith("AWS_")))
        return _bucket(self.path.partition("/")[0], environment)

    def info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return bool(self.info().type != fs.FileType.NotFound)

    def is_dir(self) -> bool:
        return bool(self.info().type == fs.FileType.Directory)

    def is_vacant(self) -> bool:
        """True where nothing stands yet, or a folder that holds no more than a writer's lock."""
        return not self.info().is_file and not self.children()

    def claim(self, kind: Claim, identity: str) -> None:
        """Take a new or empty folder for one piece of work. Only that same work may take it again."""
        mark = self / f"{OWN_PREFIX}{kind}-{identity}"
        if self.is_dir() and mark.exists():
            return
        if not self.is_vacant():
            raise InputError(f"{self} already holds other files; name a new or empty folder")
        self.drop_idle_claims()
        try:
            mark.write_bytes(b"")
        except OSError as error:
            raise unwritable(self, error) from None

    def drop_idle_claims(self) -> None:
        """Work that was stopped before it wrote anything loses the folder to whatever takes it next."""
        marks = tuple(f"{OWN_PREFIX}{kind}-" for kind in get_args(Claim))
        for entry in self.listing() if self.is_vacant() else ():
            if entry.base_name.startswith(marks):
                (self / entry.base_name).delete()

    def listing(self, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return list(self.filesystem.get_file_info(selector))

    def children(self) -> list["Location"]:
        """What a folder holds, sorted, without locks and half-written files; nothing if it is absent."""
        names = [entry.base_name for entry in self.listing()]
        return [self / name for name in sorted(names) if not name.startswith(OWN_PREFIX)]

    def open(self) -> pa.NativeFile:
        """Open for reading at any offset."""
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def write_bytes(self, content: bytes, durable: bool = True) -> None:
        """Write all of it or nothing. A durable file also outlasts a power cut, at a millisecond or so."""
        if not (target := self.local):
            # An S3 object appears only when its upload ends.
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(content)
            return
        partial = target.with_name(f"{OWN_PREFIX}{uuid.uuid4().hex}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
        except OSError as error:  # a full disk names no file, and the others would name the partial one
            raise OSError(error.errno, error.strerror, self.address) from None
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()

    def delete(self) -> None:
        """Remove a file or a whole folder, if it is there."""
        with contextlib.suppress(FileNotFoundError):
            if not self.is_dir():
                self.filesystem.delete_file(self.path)
            elif self.local:
                shutil.rmtree(self.local)
            else:
                self.filesystem.delete_dir(self.path)


def unwritable(location: Location | Path, error: OSError) -> InputError:
    return InputError(f"{location} cannot be written: {error.strerror or error}")


@functools.cache
def _bucket(name: str, environment: tuple[tuple[str, str], ...]) -> fs.FileSystem:
    variables = dict(environment)
    # Without a region, Arrow asks Amazon where the bucket is.
    region = variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION")
    query = f"?{urlencode({'region': region})}" if region else ""
    return fs.FileSystem.from_uri(f"{S3}{name}{query}")[0]


Where = str | Path | Location
