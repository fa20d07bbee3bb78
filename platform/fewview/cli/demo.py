"""`fewview demo`: the main job, on generated data."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from fewview.cli.app import Address, app


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where everything goes.")] = Path("demo"),
    task: Annotated[str, typer.Option(help="classify (meshes) or detect (a crowd).")] = "classify",
    address: Address = None,
) -> None:
    """Generate data, then render, train, sweep and report. It needs no data set."""
    from fewview.cli.demos import demo_commands
    from fewview.cluster.session import ray_session

    commands = demo_commands(task, folder)
    with ray_session(address):
        for command in commands:
            print(f"\n$ fewview {shlex.join(command)}", file=sys.stderr, flush=True)
            if status := app(command, standalone_mode=False):
                raise typer.Exit(status)
