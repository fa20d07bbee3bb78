"""One writer at a time: a file lock in a folder, and a lease that expires on S3."""

import contextlib
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock

from fewview_base.errors import InputError, WorkError
from fewview_data.files.location import OWN_PREFIX, Location, unwritable

RENEW_SECONDS = 2.0
EXPIRY_SECONDS = 30.0


@contextlib.contextmanager
def exclusive(location: Location) -> Iterator[Callable[[], None]]:
    """Be the only writer of a folder. The function given raises if that has ceased to be so."""
    if location.info().is_file:
        raise InputError(f"{location} is a file, not a folder")
    with _lock(location.local) if location.local else _lease(location) as confirm:
        location.drop_idle_claims()
        yield confirm


def _busy(location: Location | Path) -> InputError:
    return InputError(f"{location} is being written by another command; wait for that one to end")


@contextlib.contextmanager
def _lock(folder: Path) -> Iterator[Callable[[], None]]:
    lock = filelock.FileLock(folder / f"{OWN_PREFIX}lock", timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise _busy(folder) from None
    except OSError as error:
        raise unwritable(folder, error) from None
    try:
        yield lambda: None  # the system keeps the lock until this process ends
    finally:
        lock.release()


@contextlib.contextmanager
def _lease(location: Location) -> Iterator[Callable[[], None]]:
    """Each contender writes a claim and only then looks for others, so no two can both find none."""
    claim = location / f"{OWN_PREFIX}leases" / uuid.uuid4().hex
    released = threading.Event()

    def renew() -> None:
        while not released.wait(RENEW_SECONDS):
            with contextlib.suppress(OSError):  # the next renewal may get through
                if not claim.exists():
                    return
                claim.write_bytes(b"held")

    def confirm() -> None:
        if not claim.exists():
            raise WorkError(f"{location}: this command stalled, and another has taken over the writing")

    try:
        claim.write_bytes(b"held")
    except OSError as error:
        raise unwritable(location, error) from None
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        _outlast_rivals(claim, location)
        yield confirm
    finally:
        released.set()
        renewer.join()
        claim.delete()


def _outlast_rivals(claim: Location, location: Location) -> None:
    """Wait for dead claims to expire, and give way to a live one. Only the server's clock is read."""
    first_seen: dict[str, float] = {}
    while True:
        renewed = {entry.base_name: entry.mtime_ns / 1e9 for entry in claim.parent.listing()}
        if claim.name not in renewed:
            raise _busy(location)
        now = renewed.pop(claim.name)
        if not renewed:
            return
        for rival, moment in renewed.items():
            if first_seen.setdefault(rival, moment) != moment:
                raise _busy(location)
            if now - moment > EXPIRY_SECONDS:
                (claim.parent / rival).delete()
        time.sleep(RENEW_SECONDS / 4)
