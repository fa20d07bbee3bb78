"""Downloading and unpacking a data set, so that its folder appears whole or not at all."""

import contextlib
import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import Any

import pooch

from fewview_base.errors import InputError, WorkError
from fewview_base.progress import Advance, progress
from fewview_data.files.lease import exclusive
from fewview_data.files.location import OWN_PREFIX, Location
from fewview_data.files.zips import open_zip
from fewview_data.sources.downloads import Download

MAX_EXPANSION = 200
"""An archive may unpack to this many times its size."""
_MARK = f"{OWN_PREFIX}fetched"


def fetch(download: Download, folder: Path) -> str:
    """Fill `folder`, unless this download has already, and give the archive's SHA-256."""
    mark = folder / _MARK
    if mark.is_file() and mark.read_text().split()[0] == download.url:
        return mark.read_text().split()[1]
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} already holds other files; fetch into a new or empty folder")

    work = folder.with_name(f"{OWN_PREFIX}fetch-{folder.name}")
    unpacked = work / "unpacked"
    with exclusive(Location.of(work)):
        try:
            archive = _download(download, work)
            shutil.rmtree(unpacked, ignore_errors=True)  # left by a fetch that was killed
            _unpack(archive, unpacked, download.url)
            content = _without_wrapper(unpacked)
            checksum = str(pooch.file_hash(archive))
            (content / _MARK).write_text(f"{download.url} {checksum}\n")
            content.replace(folder)
        except OSError:  # such as a full disk: the archive is sound, and the next try starts from it
            shutil.rmtree(unpacked, ignore_errors=True)
            raise
        except WorkError:
            shutil.rmtree(work)
            raise
        shutil.rmtree(work)
    return checksum


class _Bar:
    """The part of tqdm's interface that pooch uses. It sets `total` before it sends any bytes."""

    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack, self.total, self.received = stack, 0, 0
        self.advance: Advance | None = None

    def update(self, count: int) -> None:
        self.advance = self.advance or self.stack.enter_context(
            progress("Downloading (MB)", self.total >> 20)
        )
        self.advance(((self.received + count) >> 20) - (self.received >> 20))
        self.received += count

    def reset(self) -> None:
        self.advance = lambda n=1: None  # pooch ends by sending the total once more

    def close(self) -> None:
        pass


def _download(download: Download, work: Path) -> Path:
    pooch.get_logger().setLevel("WARNING")
    with contextlib.ExitStack() as stack:
        downloader = pooch.HTTPDownloader(progressbar=_Bar(stack), chunk_size=1 << 16, timeout=60)
        try:
            return Path(pooch.retrieve(download.url, download.sha256, path=work, downloader=downloader))
        except OSError as error:
            raise WorkError(f"{download.url} could not be downloaded: {error}") from None
        except ValueError:
            raise WorkError(f"{download.url} does not have the checksum {download.sha256}") from None


def _unpack(archive: Path, target: Path, url: str) -> None:
    """Only plain files and folders, and only inside `target`."""
    try:
        with contextlib.ExitStack() as stack:
            reader: Any
            members: list[tuple[str, int, Any]]
            if tarfile.is_tarfile(archive):
                tar = stack.enter_context(tarfile.open(archive))
                members = [(m.name, m.size, m) for m in tar if m.isfile()]
                reader = tar.extractfile
            else:
                zipped = open_zip(stack.enter_context(archive.open("rb")))
                members = [(m.filename, m.file_size, m) for m in zipped.infolist() if not m.is_dir()]
                reader = zipped.open
            size = sum(size for _, size, _ in members)
            if not members or size > MAX_EXPANSION * archive.stat().st_size:
                raise WorkError(f"{url} is empty, or unpacks to more than {MAX_EXPANSION} times its size")
            advance = stack.enter_context(progress("Unpacking", len(members)))
            for name, _, member in members:
                file = (target / name).resolve()
                if not file.is_relative_to(target.resolve()):
                    raise WorkError(f"{url} is unsafe to unpack: {name!r} leads out of its folder")
                file.parent.mkdir(parents=True, exist_ok=True)
                with reader(member) as packed, file.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)
                advance()
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise WorkError(f"{url} is not a whole zip or tar archive: {error}") from None


def _without_wrapper(folder: Path) -> Path:
    entries = [entry for entry in folder.iterdir() if entry.name != "__MACOSX" and entry.name[0] != "."]
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder
