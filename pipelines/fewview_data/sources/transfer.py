"""One file over HTTP. What has arrived is kept, and the next try asks only for the rest."""

import json
import re
from pathlib import Path

import requests
import urllib3

from fewview_base.progress import progress

CHUNK_BYTES = 1 << 16
TIMEOUT_SECONDS = 60
_REST = re.compile(r"bytes (\d+)-\d+/(\d+)")


class TransferError(Exception):
    """The server or the network failed, and not the disk."""


def transfer(url: str, file: Path) -> None:
    """A connection that breaks is made anew for as long as each one brings the file further."""
    furthest = _size(file)
    while True:
        try:
            return _continue(url, file)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            if _size(file) <= furthest:
                raise TransferError(_cause(error)) from None
            furthest = _size(file)


def _continue(url: str, file: Path) -> None:
    record = file.with_name(f"{file.name}.json")
    try:
        known = json.loads(record.read_text())
    except (FileNotFoundError, ValueError):
        known = {}
    start = _size(file) if known.get("url") == url and known.get("size") else 0
    if start and start == known["size"]:
        return
    headers = {"Accept-Encoding": "identity"}  # ranges count the bytes as they are sent
    if start:
        # With If-Range, a server whose file has changed sends the whole of the new one.
        headers |= {"Range": f"bytes={start}-"} | ({"If-Range": known["tag"]} if known["tag"] else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if start and response.status_code in (206, 416):
            rest = _REST.fullmatch(response.headers.get("Content-Range", ""))
            same = _tag(response) in (None, known["tag"])
            if not (same and rest and (int(rest[1]), int(rest[2])) == (start, known["size"])):
                record.unlink()
                return _continue(url, file)
        else:
            response.raise_for_status()
            start, length = 0, response.headers.get("Content-Length", "")
            known = {"url": url, "size": int(length) if length.isdecimal() else 0, "tag": _tag(response)}
            file.write_bytes(b"")
            record.write_text(json.dumps(known))
        with file.open("ab") as part, progress("Downloading (MB)", (known["size"] - start) >> 20) as advance:
            while chunk := response.raw.read1(CHUNK_BYTES, decode_content=False):
                before = part.tell() - start
                part.write(chunk)
                advance(((before + len(chunk)) >> 20) - (before >> 20))
    if _size(file) < known["size"]:
        raise requests.ConnectionError("the server sent only a part")


def _tag(response: requests.Response) -> str | None:
    """If-Range takes no weak ETag."""
    tag = response.headers.get("ETag", "")
    return tag if tag.startswith('"') else response.headers.get("Last-Modified")


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0


def _cause(error: Exception) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answers {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.exceptions.SSLError):
        return "the server's certificate cannot be verified"
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy cannot be reached, or refuses"
    if isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        return f"the server was silent for {TIMEOUT_SECONDS} s"
    return "the connection cannot be made, or breaks off"
