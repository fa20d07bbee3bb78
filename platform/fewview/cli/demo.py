"""`fewview demo`: the main job, on generated data."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from fewview.cli.app import Address, app
from fewview_base.errors import InputError
from fewview_base.typed_files import suggestion

MARKER = ".fewview-demo"


@dataclass(frozen=True)
class Demo:
    generate: Callable[[Path], None]
    fill: str
    keys: str
    """Recipe keys that make the training short."""


def _shapes(folder: Path) -> None:
    from fewview_render.shapes import write_shapes

    # Camera advice to within a point needs some 140 validation objects, even where nothing is ever wrong.
    write_shapes(folder, train=28, test=12, validation=32)


def _crowd(folder: Path) -> None:
    from fewview.tasks.detect.crowd import write_crowd

    write_crowd(folder, frames=280)


DEMOS = {
    "classify": Demo(
        _shapes,
        "render --layout ring12 --size 64",
        "epochs=12 lr=5e-4 train_views=[2,6] freeze_norm=false classify.frozen=1 "
        "selector_epochs=25 joint_epochs=2 joint_lr_factor=0.05",
    ),
    "detect": Demo(
        _crowd,
        "prepare --validation-share 0.55",
        "epochs=3 selector_epochs=3 views=2 joint_epochs=1 augmented_copies=1 detect.cell=0.25",
    ),
}


def demo_commands(task: str, folder: Path) -> list[list[str]]:
    """Generate the data, unless an earlier demo has, and give the commands' arguments."""
    if task not in DEMOS:
        raise InputError(f"--task {task}: there is no such demo. {suggestion(task, DEMOS)}")
    if folder.is_file() or (folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists()):
        raise InputError(f"{folder} is in use and is not a demo's folder; name a new one")
    demo = DEMOS[task]
    source, store, run, sweep, report = (
        str(folder / task / name) for name in ("source", "store", "run", "sweep", "report.html")
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARKER).touch()
    if not Path(store).exists():
        demo.generate(Path(source))
    fill, *options = demo.fill.split()
    return [
        [fill, source, store, *options],
        ["train", task, "--data", store, "--out", run, *demo.keys.split()],
        ["sweep", "views", "--data", store, "--from", run, "--out", sweep],
        ["report", run, sweep, "--out", report],
    ]


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where everything goes.")] = Path("demo"),
    task: Annotated[str, typer.Option(help="classify (meshes) or detect (a crowd).")] = "classify",
    address: Address = None,
) -> None:
    """Generate data, then render, train, sweep and report. It needs no data set."""
    from fewview.cluster.session import ray_session

    commands = demo_commands(task, folder)
    with ray_session(address):
        for command in commands:
            print(f"\n$ fewview {shlex.join(command)}", file=sys.stderr, flush=True)
            if status := app(command, standalone_mode=False):
                raise typer.Exit(status)
