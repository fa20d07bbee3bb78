"""`fewview report`."""

from typing import Annotated

import typer

from fewview.cli.app import Json, app, print_json


@app.command()
def report(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Runs and sweeps.")],
    out: Annotated[str, typer.Option(metavar="FILE.html", help="The page to write.")] = "report.html",
    as_json: Json = False,
) -> None:
    """Write one self-contained HTML page for runs and sweeps."""
    from fewview.report.page import write_report

    file = write_report(paths, out)
    if as_json:
        print_json({"report": str(file)})
    else:
        print(f"Report: {file}")
