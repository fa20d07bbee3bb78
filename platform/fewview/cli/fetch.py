"""`fewview fetch`"""

import shlex
import sys
from typing import Annotated

import typer

from fewview.cli.app import app
from fewview_base.errors import InputError
from fewview_data.sources.downloads import BY_HAND, DOWNLOADS

NAMES = [*DOWNLOADS, *BY_HAND]


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(NAMES)}.")],
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder on disk.")],
) -> None:
    """Download and unpack a public data set."""
    from fewview_base.typed_files import suggestion
    from fewview_data.files.location import Location
    from fewview_data.sources.fetch import fetch as fetch_into

    if steps := BY_HAND.get(name.lower()):
        print(steps)
        raise InputError(f"{name} has no direct address, so nothing was downloaded")
    if not (download := DOWNLOADS.get(name.lower())):
        raise InputError(f"Unknown data set {name!r}. {suggestion(name, NAMES)}")
    if not (target := Location.of(folder).local):
        raise InputError(f"{folder}: fetch needs a folder on disk")
    print(download.about, file=sys.stderr)
    checksum = fetch_into(download, target)
    if not download.sha256:
        print(f"No checksum is on record for this archive. Its SHA-256 is {checksum}", file=sys.stderr)
    print(f"Next: fewview {download.command} {shlex.quote(folder)} STORE")
