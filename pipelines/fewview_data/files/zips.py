"""Opening zip files as other tools really write them."""

import zipfile
from typing import IO

_WRAP = 1 << 32
_MEMBER_MARK = b"PK\x03\x04"
_NAME_AT = 30  # bytes from the start of a member's own header


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file, metadata_encoding="utf-8")  # macOS and Linux do not say so
    except UnicodeDecodeError:
        archive = zipfile.ZipFile(file)
    members = archive.infolist()
    if members and min(member.header_offset for member in members) >= _WRAP:
        for member in members:
            _unwrap(member, file)
    return archive


def _unwrap(member: zipfile.ZipInfo, file: IO[bytes]) -> None:
    """Past 4 GiB, macOS lets 32-bit offsets wrap around, and zipfile then takes every member to lie in the
    last 4 GiB. Wildtrack is published so.
    """
    name = member.orig_filename.encode("ascii", "ignore")
    for offset in range(member.header_offset, -1, -_WRAP):
        file.seek(offset)
        header = file.read(_NAME_AT + len(name))
        if header.startswith(_MEMBER_MARK) and (header.endswith(name) or not member.filename.isascii()):
            member.header_offset = offset
            break
    if hasattr(member, "_end_offset"):  # newer Pythons have worked it out from the wrong offsets
        member._end_offset = None
