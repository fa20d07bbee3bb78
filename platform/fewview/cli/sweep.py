"""`fewview sweep`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewview.cli.app import Address, Data, From, Json, app, print_json, print_table
from fewview_base.errors import WorkError

if TYPE_CHECKING:
    from fewview.sweeps.folder import Sweep


@app.command()
def sweep(
    sweep: Annotated[
        str,
        typer.Argument(
            help="views, epsilon, rewards, policies, ablation, thresholds, transmission, or a YAML file."
        ),
    ],
    data: Data,
    out: Annotated[str, typer.Option(metavar="DIR", help="The sweep's folder. A stopped sweep goes on.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="[KEY=VALUE]...", help="Recipe keys, or parts of the sweep such as seeds=5."),
    ] = None,
    source: From = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Train many settings over several seeds, and tabulate them."""
    from fewview.config.loading import parse_overrides
    from fewview.sweeps.folder import TRIAL_TABLE, WINNERS
    from fewview.sweeps.running import run_sweep
    from fewview_data.files.location import Location

    finished = run_sweep(sweep, data, out, source, parse_overrides(overrides), address)
    folder, states = Location.of(out), finished.results.trials["status"].tolist()
    if as_json:
        best = finished.results.best
        winners: list[dict[str, Any]] = [
            vars(winner) | {"recipe": str(folder / WINNERS / f"views-{winner.views}.yaml")}
            for winner in finished.results.winners
        ]
        print_json(
            {"trials": len(states), "failed": states.count("failed"), "stopped": states.count("stopped")}
            | {"best": best and best.setting, "winners": winners, "table": str(folder / TRIAL_TABLE)}
            | {"label_model": finished.manifest.label_model}
        )
    else:
        print_sweep(finished)
        print(f"Tables are in {folder}, and the winners' recipes in {folder / WINNERS}")
    if failed := states.count("failed"):
        raise WorkError(f"{failed} of {len(states)} trials failed; the same command tries them again")


def print_sweep(sweep: "Sweep") -> None:
    from fewview.report.presenter import presenter_of

    presenter = presenter_of(sweep.task)
    for table in presenter.sweep_tables(sweep):
        print_table(*table)
        print()
    print(*sweep.notes, presenter.sweep_answer(sweep), sep="\n")
