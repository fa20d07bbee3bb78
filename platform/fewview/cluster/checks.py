"""Refusing at once what would otherwise hang or fail late on a cluster. Call these inside `ray_session`."""

import math
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from fewview.cluster.session import MOST_THREADS
from fewview_base.errors import InputError, WorkError
from fewview_data.files.location import OWN_PREFIX, Location

ANSWER_SECONDS = 120
INSTALL_SECONDS = 1800


def require_visible(*locations: Location | Path | str) -> None:
    """Every node that can work sees these files, folders or s3:// addresses. Outputs need not exist yet."""
    places = [Location.of(location) for location in locations]
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    if all(place.local for place in places):
        here = ray.get_runtime_context().get_node_id()
        nodes = [node for node in nodes if node["NodeID"] != here]
    if not nodes:
        return
    # A job's first task on a node waits there for the job's dependencies to be installed.
    patience = INSTALL_SECONDS if ray.get_runtime_context().runtime_env.get("pip") else ANSWER_SECONDS
    with ExitStack() as stack:
        witnesses = [stack.enter_context(_witness(place)) for place in places]
        look = ray.remote(num_cpus=0)(_problems)
        answers = [
            look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote(
                witnesses
            )
            for node in nodes
        ]
        for node, answer in zip(nodes, answers, strict=True):
            name = f"node {node['NodeManagerHostname']} ({node['NodeManagerAddress']})"
            try:
                problems = ray.get(answer, timeout=patience)
            except ray.exceptions.GetTimeoutError:
                raise WorkError(f"{name} did not answer within {patience} s") from None
            except ray.exceptions.RayTaskError as error:
                raise InputError(
                    f"{name} cannot run fewview ({error.cause}). Install it there, or use `fewview submit`."
                ) from None
            except ray.exceptions.RayError:
                continue  # The node has just died, so no work will go there.
            for place, problem in zip(places, problems, strict=True):
                if problem:
                    raise InputError(
                        f"{name} cannot see {place} ({problem}). Use a folder that every node mounts at "
                        "the same path, or an s3:// address that every node has credentials for."
                    )


@contextmanager
def _witness(place: Location) -> Iterator[Location]:
    """Something whose presence proves `place`: another node's own folder of the same name would not do."""
    is_new = not place.exists()
    if not is_new and not place.is_dir():
        yield place
    elif not is_new and (children := [child for child in place.children() if child.name[0] != "."]):
        yield children[0]
    else:
        marker = place / f"{OWN_PREFIX}visible-{secrets.token_hex(8)}"
        marker.write_bytes(b"")
        try:
            yield marker
        finally:
            marker.delete()
            if is_new and not place.children():
                place.delete()


def _problems(witnesses: list[Location]) -> list[str | None]:
    problems: list[str | None] = []
    for witness in witnesses:
        try:
            problems.append(None if witness.exists() else "it is not there")
        except (OSError, InputError) as error:
            problems.append(str(error))
    return problems


def require_resources(what: str, *, count: int = 1, cpus: float = 1, gpus: float = 0) -> None:
    """The cluster's live nodes can hold `count` of `what` at once, each with these CPUs and GPUs."""
    if (room := capacity(cpus, gpus)) < count:
        each = f"{cpus:g} CPU" + (f" and {gpus:g} GPU" if gpus else "")
        raise InputError(
            f"{what}: {count} × {each} asked for, but the cluster ({cluster_total('CPU'):g} CPU, "
            f"{cluster_total('GPU'):g} GPU) has room for {room}. Ask for less, or add nodes."
        )


def capacity(cpus: float, gpus: float = 0) -> int:
    """How many processes of this size fit on the cluster at once."""
    # A process cannot span nodes, nor can a fraction span GPUs. The small term absorbs 0.1's rounding.
    room = 0
    for resources in _node_resources():
        fit = math.floor(resources.get("CPU", 0) / cpus + 1e-9)
        if gpus:
            devices = resources.get("GPU", 0)
            fit = min(fit, int(devices * math.floor(1 / gpus + 1e-9) if gpus < 1 else devices // gpus))
        room += fit
    return room


def cluster_total(resource: str) -> float:
    """All of the "CPU" or "GPU" that the cluster has, in use or not."""
    return sum(resources.get(resource, 0) for resources in _node_resources())


def _node_resources() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def fair_cpus(processes: int, gpus: float = 0) -> int:
    """The most CPUs that each of so many processes can have."""
    return next(cpus for cpus in range(MOST_THREADS, 0, -1) if capacity(cpus, gpus) >= processes)
