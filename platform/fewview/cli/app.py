"""The command group, and the options and printing that commands share."""

import json
from typing import Annotated, Any

import typer

from fewview.config.version import __version__

app = typer.Typer(
    help="Find the few camera views worth computing or sending.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Address = Annotated[
    str | None, typer.Option(help="Join this Ray cluster (or RAY_ADDRESS) instead of starting a private one.")
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Recipe keys to change.")
]
Data = Annotated[str, typer.Option(metavar="STORE", help="The store, a folder or s3:// address.")]
From = Annotated[
    str | None, typer.Option("--from", metavar="RUN", help="A run that supplies the stages left out.")
]
Network = Annotated[
    str | None, typer.Option(metavar="fixed|joint", help="By default the one that was best on validation.")
]
PolicyName = Annotated[
    str | None,
    typer.Option(metavar="selector|validation_best", help="By default the one that was best on validation."),
]
Cameras = Annotated[
    str | None,
    typer.Option(
        metavar="LIST|advised", help="Use only these cameras, by name or number, or the advised ones."
    ),
]
First = Annotated[
    str | None, typer.Option(metavar="CAMERA", help="By default the one that was best on validation.")
]
Confidence = Annotated[
    float | None, typer.Option(help="Stop once the answer is surer than this, from 0 to 1.")
]
OwnPart = Annotated[
    str | None, typer.Option(metavar="FILE.py:NAME", help="For a run that was trained with its author's own.")
]
Views = Annotated[
    str | None,
    typer.Option(metavar="N|all|auto", help="Views of each sample; auto stops once the answer is sure."),
]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"fewview {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def view_count(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() and len(text) < 9 else text


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, allow_nan=False))


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Cells are plain text, and are never cut to fit."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*header, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=10_000, markup=False, highlight=False).print(table)
