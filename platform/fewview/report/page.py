"""Putting the chapters on a page."""

from collections.abc import Sequence

import jinja2

from fewview.report import runs, sweeps
from fewview.report.blocks import Chapter
from fewview.report.presenter import presenter_of
from fewview.runs.run import Run
from fewview.sweeps.folder import Sweep, is_sweep, read_sweep
from fewview_base.errors import InputError
from fewview_data.files.location import Location, Where

GENERATOR = '<meta name="generator" content="fewview">'


def write_report(paths: Sequence[Where], out: Where) -> Location:
    """Write the page for these runs and sweeps. It replaces an earlier report, but no other file."""
    file = Location.of(out)
    if not file.name.lower().endswith((".html", ".htm")):
        raise InputError(f"--out {file}: a report is an HTML page, so give a name that ends in .html")
    if file.exists() and (file.is_dir() or GENERATOR.encode() not in file.read_bytes()):
        raise InputError(f"{file} exists and is not a fewview report; choose another --out")
    chapters, swept = [], []
    for place in map(Location.of, paths):
        if (run := Run(place)).exists():
            chapters.append(_run_chapter(run))
        elif place.is_dir() and is_sweep(place):
            swept.append(read_sweep(place))
            chapters.append(_sweep_chapter(swept[-1]))
        else:
            raise InputError(f"{place} is neither a run nor a sweep")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewview.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("page.html").render(chapters=sweeps.joined_chapters(swept) + chapters)
    file.write_bytes(page.encode())
    return file


def _run_chapter(run: Run) -> Chapter:
    presenter, evaluation = presenter_of(run.recipe.task), run.evaluation()
    closing = [runs.examples(run, evaluation), runs.curves(run, evaluation["metric"]), runs.recipe(run)]
    answer = presenter.run_summary(evaluation, run.record.manifest.camera_names)
    return Chapter(f"Run {run.location.name}", answer, presenter.run_sections(run, evaluation) + closing)


def _sweep_chapter(sweep: Sweep) -> Chapter:
    presenter, title = presenter_of(sweep.task), f"Sweep {sweep.manifest.name} on {sweep.store_name}"
    return Chapter(
        title, [presenter.sweep_answer(sweep)], [*presenter.sweep_sections(sweep), sweeps.failures(sweep)]
    )
