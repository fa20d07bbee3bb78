"""Putting the chapters on a page."""

from collections.abc import Sequence

import jinja2

from fewview.report.sweeps import joined_chapters
from fewview.runs.run import Run
from fewview.sweeps.folder import is_sweep, read_sweep
from fewview.tasks import chapters_of
from fewview_base.errors import InputError
from fewview_data.files.location import Location, Where

GENERATOR = '<meta name="generator" content="fewview">'


def write_report(paths: Sequence[Where], out: Where) -> Location:
    """Write the page for these runs and sweeps. It replaces an earlier report, but no other file."""
    file = Location.of(out)
    if file.exists() and (file.is_dir() or GENERATOR.encode() not in file.read_bytes()):
        raise InputError(f"{file} exists and is not a fewview report; choose another --out")
    chapters, sweeps = [], []
    for place in map(Location.of, paths):
        if (run := Run(place)).exists():
            chapters.append(chapters_of(run.recipe.task).of_run(run))
        elif place.is_dir() and is_sweep(place):
            sweeps.append(sweep := read_sweep(place))
            chapters.append(chapters_of(sweep.task).of_sweep(sweep))
        else:
            raise InputError(f"{place} is neither a run nor a sweep")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fewview.report", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("page.html").render(chapters=joined_chapters(sweeps) + chapters)
    file.write_bytes(page.encode())
    return file
