"""`fewview export`"""

from typing import Annotated

import typer

from fewview.cli.app import app


@app.command()
def export(
    store: Annotated[str, typer.Argument(metavar="STORE")],
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a store's images as <class>/<split>/<object>_v001.png."""
    from fewview_data.export import export_store
    from fewview_data.location import Location
    from fewview_data.store import Store

    count = export_store(Store.open(store), Location.of(folder))
    print(f"{folder}: {count:,} images")
