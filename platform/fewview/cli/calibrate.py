"""`fewview calibrate`: a page on which to click floor points, and a check of those that a site has."""

import sys
from typing import Annotated, Any

import typer

from fewview.cli.app import Json, app, print_json
from fewview_base.errors import InputError
from fewview_data.files.names import printable

PAGE = "calibrate.html"


@app.command()
def calibrate(
    src: Annotated[str, typer.Argument(metavar="SRC", help="A video or a folder of frames for each camera.")],
    out: Annotated[
        str | None, typer.Option(metavar="FILE.html", help=f"By default {PAGE} in the site's folder.")
    ] = None,
    plan: Annotated[
        str | None, typer.Option(metavar="PICTURE", help="A floor plan; by default the site's plan.png.")
    ] = None,
    frame: Annotated[
        int, typer.Option(min=0, help="The frame to show, such as one with an empty floor.")
    ] = 0,
    json: Json = False,
) -> None:
    """Write a page on which to click a rig's floor points, and check those in its rig.yaml."""
    from fewview_data.files.location import Location
    from fewview_data.files.source import Source
    from fewview_data.rigs.calibration.page import calibration_page
    from fewview_data.rigs.calibration.review import review_cameras
    from fewview_data.rigs.rig_file import RIG_FILE, RigFile, read_rig_file

    source = Source.open(src)
    page = Location.of(out or (PAGE if source.zip_stamp else source.root / PAGE))
    if not page.name.lower().endswith((".html", ".htm")):
        raise InputError(f"--out {out}: give a file that ends in .html")
    if plan and not Location.of(plan).info().is_file:
        raise InputError(f"--plan {plan}: no such picture")
    rig_file = read_rig_file(source) or RigFile()
    reviews = review_cameras(source, rig_file, frame)
    page.write_bytes(
        calibration_page(source, rig_file, reviews, Source.open(plan) if plan else None).encode()
    )

    if json:
        print_json({"page": str(page), "cameras": {review.name: review.summary() for review in reviews}})
    else:
        for review in reviews:
            print(*map(printable, _lines(review.name, review.summary())), sep="\n")
        verb = "change" if all(review.camera for review in reviews) else "click"
        print(
            printable(f"To {verb} floor points, open {page} in a browser, and save its {RIG_FILE} in {src}.")
        )
    for review in reviews:
        for note in review.notes:
            print(printable(f"note: {note}"), file=sys.stderr)
        if review.problem:
            print(printable(f"fewview: {review.problem}"), file=sys.stderr)
    raise typer.Exit(2 if any(review.problem for review in reviews) else 0)


def _lines(name: str, summary: dict[str, Any]) -> list[str]:
    if "position" not in summary:
        return [f"{name}: {'cannot be solved' if summary['problem'] else 'no floor points yet'}"]
    x, y, z = summary["position"]
    return [
        f"{name}: at ({x:.2f}, {y:.2f}), {z:.2f} m high, with a focal length of {summary['focal_px']:,.0f} "
        "px",
        *(
            f"  point {number}: {error['px']:.1f} px, {100 * error['metres']:.0f} cm on the floor"
            if None not in error.values()
            else f"  point {number}: out of the camera's sight"
            for number, error in enumerate(summary["errors"], 1)
        ),
    ]
