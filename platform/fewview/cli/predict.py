"""`fewview predict`"""

import sys
from typing import Annotated, Any

import typer

from fewview.cli.app import (
    Cameras,
    Confidence,
    First,
    Json,
    Network,
    OwnPart,
    PolicyName,
    Views,
    app,
    print_json,
    view_count,
)


@app.command()
def predict(
    run: Annotated[str, typer.Argument(help="A run's folder.")],
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="Stores, meshes, or folders of meshes, images or videos."),
    ],
    out: Annotated[
        str | None, typer.Option(metavar="FILE.csv", help="Write the answers as CSV, or as FILE.parquet.")
    ] = None,
    counts: Annotated[
        str | None, typer.Option(metavar="FILE.csv", help="For a rig: write how many people each frame has.")
    ] = None,
    video: Annotated[
        str | None, typer.Option(metavar="FILE.mp4", help="For a rig: draw the views and the floor plan.")
    ] = None,
    views: Views = None,
    first: First = None,
    cameras: Cameras = None,
    confidence: Confidence = None,
    split: Annotated[str, typer.Option(help="Of a store: train, validation, test or all.")] = "all",
    every: Annotated[int, typer.Option(min=1, metavar="N", help="For a rig: take every Nth frame.")] = 1,
    up: Annotated[
        str | None, typer.Option(help="The meshes' up axis, as for `render`. By default the run's.")
    ] = None,
    network: Network = None,
    policy: PolicyName = None,
    precision: Annotated[
        str | None, typer.Option(metavar="auto|float32", help="By default the run's.")
    ] = None,
    backend: Annotated[
        str, typer.Option(metavar="auto|torch|openvino", help="What runs the backbone.")
    ] = "auto",
    batch: Annotated[int | None, typer.Option(min=1, help="Views that the network takes at once.")] = None,
    selector: OwnPart = None,
    aggregator: OwnPart = None,
    backbone: OwnPart = None,
    address: Annotated[
        str | None, typer.Option(help="Spread the samples over this Ray cluster. Without it, no Ray is used.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Give labels or ground positions, computing only the views that are chosen."""
    from fewview.prediction.batch_job import predict_all
    from fewview.prediction.outputs.files import OutputFiles
    from fewview_base.progress import progress
    from fewview_data.files.names import printable

    options: dict[str, Any] = {
        "views": view_count(views),
        "first": first,
        "cameras": cameras,
        "network": network,
        "confidence": confidence,
        "precision": precision,
        "backend": backend,
        "batch": batch,
        "policy": policy,
        "selector": selector,
        "aggregator": aggregator,
        "backbone": backbone,
        "every": every,
        "up": up,
    }
    answers = predict_all(run, inputs, options, split, address, progress, OutputFiles(out, counts, video))
    for line in answers.notes():
        print(printable(f"note: {line}"), file=sys.stderr)
    for failure in answers.failed:
        print(printable(f"failed: {failure['sample']}: {failure['reason']}"), file=sys.stderr)
    if as_json:
        print_json({"seconds": answers.seconds, "predictions": answers.predictions, "failed": answers.failed})
    else:
        for line in answers.lines():
            print(printable(line))
    raise typer.Exit(1 if answers.failed else 0)
