"""Downloading and unpacking a data set, so that its folder appears whole or not at all."""

import contextlib
import hashlib
import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import Any

from fewview_base.errors import InputError, WorkError
from fewview_base.progress import progress
from fewview_data.files.lease import exclusive
from fewview_data.files.location import OWN_PREFIX, Location
from fewview_data.files.zips import open_zip
from fewview_data.sources.downloads import Download
from fewview_data.sources.transfer import TransferError, transfer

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
    archive, unpacked = work / "archive", work / "unpacked"
    with exclusive(Location.of(work)):
        try:
            checksum = _download(download, archive)
            shutil.rmtree(unpacked, ignore_errors=True)  # left by a fetch that was killed
            _unpack(archive, unpacked, download.url)
            content = _without_wrapper(unpacked)
            (content / _MARK).write_text(f"{download.url} {checksum}\n")
            content.replace(folder)
        except OSError:  # such as a full disk: the archive is sound, and the next try starts from it
            shutil.rmtree(unpacked, ignore_errors=True)
            raise
        except TransferError as error:
            cause = f"{download.url} could not be downloaded: {error}."
            if archive.exists() and (size := archive.stat().st_size):
                cause += f" {size / 1e6:,.1f} MB are kept in {work}, and the same command goes on from there."
            else:
                shutil.rmtree(work)
            raise WorkError(f"{cause} {_advice(download)}") from None
        except WorkError as error:
            shutil.rmtree(work)
            raise WorkError(f"{error}. {_advice(download)}") from None
        shutil.rmtree(work)
    return checksum


def _download(download: Download, archive: Path) -> str:
    transfer(download.url, archive)
    with archive.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    if download.sha256 not in (None, checksum):
        raise WorkError(f"{download.url} does not have the checksum {download.sha256}")
    return checksum


def _advice(download: Download) -> str:
    by_hand = (
        f"If you have a copy from elsewhere, unpack it and run `fewview {download.command} FOLDER STORE`."
    )
    return f"{download.instead} {by_hand}".strip()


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
