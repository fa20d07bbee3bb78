"""`fewview train` and `fewview evaluate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewview.cli.app import Address, Data, From, Json, Overrides, app, print_json, print_table

if TYPE_CHECKING:
    from fewview.runs.run import Run


@app.command()
def train(
    recipe: Annotated[
        str, typer.Argument(help="classify, mvcnn, detect, mvdet, mvdetr, transmit, or a YAML file.")
    ],
    data: Data,
    out: Annotated[str, typer.Option(metavar="RUN", help="The run's folder. A stopped run goes on.")],
    overrides: Overrides = None,
    source: From = None,
    workers: Annotated[int, typer.Option(min=1, help="Workers that share each batch.")] = 1,
    gpus: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="GPU for each worker; by default 1 where there are any."),
    ] = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Train a task network and a view selector, then score every policy."""
    from fewview.config.loading import parse_overrides
    from fewview.training import launch
    from fewview.training.plan import plan_run, resolve_recipe

    plan = plan_run(resolve_recipe(recipe, parse_overrides(overrides), source), data, out, source)
    run = launch.train(plan, workers, gpus, address)
    print_evaluation(run, run.evaluation() | {"advice": run.advice(), "folder": str(run.location)}, as_json)


@app.command()
def evaluate(
    run: Annotated[str, typer.Argument(help="A run's folder.")],
    overrides: Overrides = None,
    data: Annotated[
        str | None, typer.Option(metavar="STORE", help="Another store than the run's own.")
    ] = None,
    split: Annotated[str, typer.Option(help="test, validation or all.")] = "test",
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where to write; by default within the run.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score every policy on a run's networks."""
    from fewview.config.loading import parse_overrides
    from fewview.evaluation.evaluate import evaluate as evaluate_run
    from fewview.runs.run import Run
    from fewview_base.progress import progress

    evaluation = evaluate_run(run, data, split, parse_overrides(overrides), out, progress)
    print_evaluation(Run.open(run), evaluation, as_json)


def print_evaluation(run: "Run", evaluation: dict[str, Any], as_json: bool) -> None:
    from fewview.report.presenter import presenter_of
    from fewview.report.text import cost_note, cost_table

    if as_json:
        return print_json({key: value for key, value in evaluation.items() if key != "networks"})
    presenter = presenter_of(run.recipe.task)
    print_table(*presenter.run_table(evaluation))
    if "cost" in evaluation:
        print()
        print_table(*cost_table(evaluation))
        print(cost_note(evaluation))
    print("", *presenter.run_summary(evaluation, run.record.manifest.camera_names), sep="\n")
    print(f"The files are in {evaluation['folder']}")
