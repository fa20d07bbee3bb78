"""`fewview submit` and `fewview jobs`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from fewview.cli.app import Json, app, print_json
from fewview_base.errors import InputError

if TYPE_CHECKING:
    from fewview.cluster.jobs import JobServer

jobs = typer.Typer(help="List, read and stop a cluster's jobs.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(jobs, name="jobs")

Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="The job server, such as http://head:8265 (or RAY_API_SERVER_ADDRESS)."),
]
Job = Annotated[str, typer.Argument(metavar="JOB", help="The name that submit printed.")]


@app.command()
def submit(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Any fewview command.")],
    address: Server = None,
    detach: Annotated[
        bool, typer.Option("--detach", help="Print the job's name and return at once.")
    ] = False,
    install: Annotated[
        bool, typer.Option("--install", help="Have the cluster install fewview's dependencies.")
    ] = False,
    pip: Annotated[
        list[str] | None, typer.Option(metavar="PACKAGE", help="Have it install this too; may be repeated.")
    ] = None,
    json: Json = False,
) -> None:
    """Run a command on a Ray cluster, follow its log and return its exit status."""
    from fewview.cluster.jobs import job_server, own_requirements
    from fewview_base.typed_files import suggestion

    command = command[1:] if command[0] == "fewview" and command[1:] else command
    known = set(typer.main.get_group(app).commands) - {"submit", "jobs"}
    if command[0] not in known:
        raise InputError(f"{command[0]!r} is no command to submit. {suggestion(command[0], known)}")
    if json and not detach and "--json" not in command:
        command = [*command, "--json"]
    with job_server(address) as server:
        job = server.submit(command, (own_requirements() if install else []) + (pip or []))
        if not detach:
            print(f"Submitted {job}.", file=sys.stderr)
            _follow(server, job)
        print(server.how_to_return(job), file=sys.stderr)
        print_json({"job": job}) if json else print(job)


@jobs.command("list")
def list_jobs(address: Server = None, json: Json = False) -> None:
    """List the jobs, oldest first."""
    from fewview.cluster.jobs import job_server

    with job_server(address) as server:
        found = server.jobs()
    if json:
        return print_json({"jobs": found})
    for job in found:
        command = "".join(letter if letter.isprintable() else " " for letter in job["command"])
        print(f"{job['job']}  {job['status']:9}  {job['started']}  {command}")


@jobs.command()
def logs(
    job: Job,
    address: Server = None,
    follow: Annotated[bool, typer.Option("--follow", help="Wait for the end; return its status.")] = False,
) -> None:
    """Print a job's output."""
    from fewview.cluster.jobs import job_server

    with job_server(address) as server:
        _follow(server, job) if follow else server.print_log(job)


@jobs.command()
def stop(job: Job, address: Server = None, json: Json = False) -> None:
    """Stop a job. Submitting its command again continues it."""
    from fewview.cluster.jobs import job_server

    with job_server(address) as server:
        stopped = server.stop(job)
    if json:
        return print_json({"job": job, "stopped": stopped})
    print(f"Stopping {job}." if stopped else f"{job} had already ended.")


def _follow(server: "JobServer", job: str) -> None:
    try:
        raise typer.Exit(server.follow(job))
    except KeyboardInterrupt:
        print(server.how_to_return(job), file=sys.stderr)
        raise
