"""Running fewview commands as jobs on a Ray cluster, through its job server."""

import asyncio
import importlib.metadata
import importlib.resources
import logging
import os
import re
import secrets
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobStatus, JobSubmissionClient

from fewview.cluster.checks import INSTALL_SECONDS
from fewview.cluster.entry import PYTHON_VARIABLE, STDOUT_MARK
from fewview.cluster.ray_internals import internal
from fewview.cluster.session import require_listener, token_refused
from fewview.cluster.shipping import JobFiles
from fewview_base.errors import InputError, WorkError

PACKAGES = ("fewview", "fewview_base", "fewview_data", "fewview_render", "fewview_tune")
_RAYS_OWN = re.compile(r"Running entrypoint for job|.*\tINFO job_manager\.py")


@contextmanager
def job_server(address: str | None) -> Iterator["JobServer"]:
    """Talk to the job server at `address`. Ray reads the token itself, and sends it only as a header."""
    address = address or os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS")
    if not address:
        raise InputError("give the cluster's job server, such as --address http://head:8265")
    url = address if "://" in address else f"http://{address}"
    hint = f"{address} is not a Ray job server; its address is like http://head:8265"
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        raise InputError(hint) from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InputError(hint)
    require_listener(f"[{parts.hostname}]:{port}" if ":" in parts.hostname else f"{parts.hostname}:{port}")
    for name in ("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        try:
            with patch.dict(os.environ, RAY_API_SERVER_ADDRESS=url):  # Ray prefers it to the argument
                client = JobSubmissionClient(url)
        except AuthenticationError:
            raise
        except (OSError, RuntimeError, KeyError):
            raise InputError(hint) from None
        yield JobServer(client, url)
    except AuthenticationError:
        raise token_refused(address) from None


class JobServer:
    def __init__(self, client: JobSubmissionClient, url: str) -> None:
        self.client, self.url = client, url

    def submit(self, command: list[str], requirements: list[str]) -> str:
        """Start `fewview COMMAND` with our code and the local files it names, and give the job's name."""
        environment: dict[str, Any] = {
            "py_modules": [str(importlib.resources.files(package)) for package in PACKAGES],
            "excludes": ["__pycache__"],
            "env_vars": {
                "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
                # Given as `worker_process_setup_hook`, it would reach the workers but not the job's start.
                internal("setup_hook_variable"): "fewview.cluster.entry.expose_python",
            },
        }
        if requirements:
            environment |= {"pip": requirements, "config": {"setup_timeout_seconds": INSTALL_SECONDS}}
        with tempfile.TemporaryDirectory() as folder:
            job_files = JobFiles(Path(folder))
            arguments = [str(Path.cwd()), *map(job_files.argument, command)]
            if job_files.names:
                environment["working_dir"] = folder
            try:
                return self.client.submit_job(
                    # -P: a checkout in the node's current folder must not stand in for the shipped code.
                    entrypoint=f'"${PYTHON_VARIABLE}" -P -m fewview.cli.job_entry {shlex.join(arguments)}',
                    submission_id=f"fewview-{secrets.token_hex(4)}",
                    runtime_env=environment,
                    metadata={"command": shlex.join(["fewview", *command])},
                )
            except RuntimeError as error:
                raise WorkError(f"{self.url} refused the job: {_last_line(str(error))}") from None

    def follow(self, job: str) -> int:
        """Print the job's output until it ends, and give its exit status."""
        self._require(job)
        try:
            asyncio.run(self._print_log(job))
            while not (details := self.client.get_job_info(job)).status.is_terminal():
                time.sleep(0.5)
        except (RuntimeError, OSError, aiohttp.ClientError):
            raise WorkError(f"lost the connection. {self.how_to_return(job)}") from None
        if details.status == JobStatus.SUCCEEDED:
            return 0
        if details.status == JobStatus.FAILED and details.driver_exit_code in (1, 2):
            return details.driver_exit_code  # The command has already said why.
        reason = _last_line((details.message or "").partition(", last available logs")[0])
        raise WorkError(f"job {job} {details.status.lower()}: {reason} Submit it again to continue.")

    async def _print_log(self, job: str) -> None:
        unfinished = ""
        async for text in self.client.tail_job_logs(job):
            *lines, unfinished = (unfinished + text).split("\n")
            _print_lines(lines)
        _print_lines([unfinished] if unfinished else [])

    def print_log(self, job: str) -> None:
        self._require(job)
        _print_lines(self.client.get_job_logs(job).removesuffix("\n").split("\n"))

    def stop(self, job: str) -> bool:
        """False if the job had already ended."""
        self._require(job)
        return self.client.stop_job(job)

    def jobs(self) -> list[dict[str, Any]]:
        """The submitted jobs, oldest first."""
        jobs = [job for job in self.client.list_jobs() if job.submission_id]
        return [
            {
                "job": job.submission_id,
                "status": job.status.lower(),
                "started": datetime.fromtimestamp(job.start_time // 1000, UTC).isoformat(),
                "exit_status": job.driver_exit_code,
                "command": (job.metadata or {}).get("command", job.entrypoint),
            }
            for job in sorted(jobs, key=lambda job: job.start_time)
        ]

    def how_to_return(self, job: str) -> str:
        return f"The job goes on; follow it with: fewview jobs logs {job} --follow --address {self.url}"

    def _require(self, job: str) -> None:
        if job not in {each["job"] for each in self.jobs()}:
            raise InputError(f"{self.url} has no job {job!r}; `fewview jobs list` shows those it has")


def own_requirements() -> list[str]:
    """What fewview depends on, without its optional extras."""
    return [line for line in importlib.metadata.requires("fewview") or [] if "extra ==" not in line]


def _print_lines(lines: list[str]) -> None:
    for line in lines:
        if line.startswith(STDOUT_MARK):
            print(line.removeprefix(STDOUT_MARK), flush=True)
        elif not _RAYS_OWN.match(line):
            print(line, file=sys.stderr, flush=True)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].rstrip(".") + "."
