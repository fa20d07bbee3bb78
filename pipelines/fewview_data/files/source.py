"""Where input files come from: a folder, a zip or one file, on disk or on S3."""

import functools
import io
import posixpath
import unicodedata
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from pyarrow import fs

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.files.names import SPLIT_FOLDERS, natural_key
from fewview_data.files.zips import open_zip
from fewview_render.geometry import MAX_FILE_BYTES


@dataclass(frozen=True)
class Source:
    root: Location
    """The folder or zip that paths start from."""
    files: dict[str, str] = field(repr=False, compare=False)
    """Each file's path, in natural order, with a stamp that changes when the file does."""
    zip_stamp: str | None = None
    top_folder: str = ""
    """The folder that a zip wraps everything in. Paths leave it out."""

    @classmethod
    def open(cls, where: str | Path | Location) -> "Source":
        location = Location.of(where)
        info = location.info()
        if info.type == fs.FileType.NotFound:
            raise InputError(f"{location}: no such file or folder")
        if not info.is_file:
            return cls(location, _tidy(_folder_files(location)))
        if not location.name.lower().endswith(".zip"):
            return cls(location.parent, {location.name: _stamp(info)})
        members = [entry for entry in _zip(location, _stamp(info)).infolist() if not entry.is_dir()]
        files = _tidy({entry.filename: f"{entry.file_size}:{entry.CRC}" for entry in members})
        top = _top_folder(list(files))
        return cls(location, {path.removeprefix(top): files[path] for path in files}, _stamp(info), top)

    def __getstate__(self) -> dict[str, Any]:
        """Workers read files but never list them, so the listing stays behind."""
        return {**self.__dict__, "files": {}}

    def describe(self, path: str) -> str:
        """The whole name of a file, for messages."""
        return str(self.root / f"{self.top_folder}{path}")

    def find(self, path: str) -> str | None:
        """The source's own spelling of a path, whatever its letter case."""
        return next((found for found in self.files if found.lower() == path.lower()), None)

    def stamp(self, path: str) -> str:
        """Also for a file outside the listing, such as the texture beside a single mesh."""
        if path in self.files or self.zip_stamp:
            return self.files.get(path, "absent")
        info = (self.root / path).info()
        return _stamp(info) if info.is_file else "absent"

    def size(self, path: str) -> int:
        """Of a listed file, whose stamp starts with it."""
        return int(self.files[path].partition(":")[0])

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        if not self.zip_stamp:
            with (self.root / path).open() as file:
                self._check_size(path, file.seek(0, io.SEEK_END), limit)
                file.seek(0)
                return bytes(file.read())
        archive = _zip(self.root, self.zip_stamp)
        try:
            member = archive.getinfo(self.top_folder + path)
        except KeyError:
            raise FileNotFoundError(self.describe(path)) from None
        self._check_size(path, member.file_size, limit)
        try:
            with archive.open(member) as file:
                return file.read(member.file_size)
        except (zipfile.BadZipFile, RuntimeError) as error:  # damaged, encrypted, or packed oddly
            raise InputError(f"{self.describe(path)}: cannot be unpacked: {error}") from None

    def open_file(self, path: str) -> IO[bytes]:
        """For a file that is too large to read whole, such as a video."""
        if self.zip_stamp:
            return _zip(self.root, self.zip_stamp).open(self.top_folder + path)
        return (self.root / path).open()

    def head(self, path: str, size: int = 4096) -> bytes:
        """The start of a file, to tell what kind it is."""
        try:
            with self.open_file(path) as file:
                return bytes(file.read(size))
        except (zipfile.BadZipFile, RuntimeError, OSError):  # reading all of it will report the cause
            return b""

    def _check_size(self, path: str, size: int, limit: int) -> None:
        if size > limit:
            raise InputError(f"{self.describe(path)}: larger than the limit of {limit >> 20} MiB")


def beside(path: str, name: str) -> str | None:
    """The path of a file that another one names, or None if that leads out of the source."""
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(path), name.replace("\\", "/")))
    return None if joined.split("/")[0] in ("", "..") else joined


def composed(path: str) -> str:
    """macOS keeps accents as letters of their own. A sample has one name wherever its files were."""
    return unicodedata.normalize("NFC", path)


def _stamp(info: fs.FileInfo) -> str:
    return f"{info.size}:{info.mtime_ns}"


def _folder_files(folder: Location) -> dict[str, str]:
    start = len(folder.path.rstrip("/")) + 1
    try:
        return {
            entry.path[start:]: _stamp(entry) for entry in folder.listing(recursive=True) if entry.is_file
        }
    except UnicodeDecodeError as error:
        raise InputError(f"{error.object!r}: this file name is not UTF-8; rename the file") from None


def _tidy(files: dict[str, str]) -> dict[str, str]:
    def is_litter(path: str) -> bool:
        return any(part.startswith(".") or part in ("__MACOSX", "") for part in path.split("/"))

    return {path: files[path] for path in sorted(files, key=natural_key) if not is_litter(path)}


def _top_folder(paths: list[str]) -> str:
    """The one folder that holds all else, unless it is a split or a class."""
    nested = [path.split("/") for path in paths if "/" in path]
    loose = [path for path in paths if "/" not in path and not path.lower().startswith(("readme", "licen"))]
    if loose or len({parts[0] for parts in nested}) != 1:
        return ""
    if any(part.lower() in SPLIT_FOLDERS for parts in nested for part in parts[:2]):
        return ""
    return f"{nested[0][0]}/"


@functools.lru_cache(maxsize=2)
def _zip(location: Location, stamp: str) -> zipfile.ZipFile:
    try:
        return open_zip(location.open())
    except zipfile.BadZipFile:
        raise InputError(f"{location}: not a zip file, or not all of one") from None
