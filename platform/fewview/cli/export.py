"""`fewview export`"""

from typing import Annotated, Any

import typer

from fewview.cli.app import Cameras, Confidence, First, Network, OwnPart, PolicyName, Views, app, view_count
from fewview_base.errors import InputError


@app.command()
def export(
    source: Annotated[str, typer.Argument(metavar="STORE|RUN")],
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    views: Views = None,
    first: First = None,
    cameras: Cameras = None,
    confidence: Confidence = None,
    network: Network = None,
    policy: PolicyName = None,
    selector: OwnPart = None,
    aggregator: OwnPart = None,
    backbone: OwnPart = None,
) -> None:
    """Write a store's images as <class>/<split>/<object>_v001.png, or a run's networks as ONNX."""
    from fewview.runs.run import Run
    from fewview_data.files.location import Location
    from fewview_data.store import Store
    from fewview_data.store.export import export_store

    options: dict[str, Any] = {
        "views": view_count(views),
        "first": first,
        "cameras": cameras,
        "confidence": confidence,
        "network": network,
    }
    options |= {"policy": policy, "selector": selector, "aggregator": aggregator, "backbone": backbone}
    if (run := Run(Location.of(source))).exists():
        from fewview.prediction.export import export_run
        from fewview.prediction.options import Options

        print(f"{folder}: {', '.join(export_run(run, Location.of(folder), Options(**options)))}")
        return
    store = Store.open(source)
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{source} is a store, and --{given[0]} is for a run")
    print(f"{folder}: {export_store(store, Location.of(folder)):,} images")
