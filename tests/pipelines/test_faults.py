import contextlib
import itertools
import os
import resource
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from fewview_base.errors import InputError, WorkError
from fewview_data.files.location import Location
from fewview_data.files.source import Source
from fewview_data.fill import Job, chunks, fill
from fewview_data.store import Store
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Item, Row
from fewview_render.shapes import write_shapes


def text_job(folder, texts, **options):
    """A job whose one "image" is the file's own text, and whose worker does as some texts say."""
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        (folder / name).write_text(text)
    source, once = Source.open(folder), folder / ".crashed"

    def make(item):
        content = source.read(item.name)
        if content == b"crash once" and not once.exists():
            once.touch()
            content = b"crash"
        if content == b"crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if content == b"hang":
            time.sleep(3600)
        if content == b"no library":
            raise WorkError("install it")
        return Row([content])

    items = [Item(name, (name,), name[0], "train") for name in texts]
    manifest = Manifest(kind="objects", size=(8, 8), cameras=["0"], classes=sorted({n[0] for n in texts}))
    return Job(source, manifest, items, make, **options)


@pytest.mark.parametrize("here", [False, True])
def test_an_item_that_kills_or_hangs_its_worker_fails_alone(here, ray_cluster, tmp_path):
    texts = {"a": "fine", "b": "hang", "c": "crash", "d": "crash once", "e": "fine"}
    job, connect = text_job(tmp_path / "in", texts, timeout=1), None if here else contextlib.nullcontext
    outcome = fill(job, tmp_path / "store", connect, small_here=here)
    assert [(Location.of(f.path).name, f.reason[:11]) for f in outcome.failed] == [
        ("b", "took longer"),
        ("c", "crashed its"),
    ]
    assert Store.open(tmp_path / "store").encoded(range(3), [0] * 3) == [b"fine", b"crash once", b"fine"]


def test_a_hang_that_holds_the_interpreter_still_ends_its_process(tmp_path):
    script = (
        "import ctypes, sys; from fewview_data.fill import chunks as c; c.GRACE_SECONDS = 0\n"
        "hang = lambda item: ctypes.PyDLL(None).sleep(3600)\n"
        "c.ChunkMaker(c.Location.of(sys.argv[1]), None, hang, 0.2)(c.Chunk([c.Item('a', ())]))"
    )
    ended = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, timeout=60)
    assert ended.returncode == 1 and b"Timeout" in ended.stderr


def test_a_missing_library_stops_the_job_with_its_advice(ray_cluster, tmp_path):
    with pytest.raises(WorkError, match="A worker failed: install it"):
        fill(text_job(tmp_path / "in", {"a": "no library"}), tmp_path / "store", contextlib.nullcontext)
    with pytest.raises(InputError, match="unfinished"):
        Store.open(tmp_path / "store")


class Killed(BaseException):
    pass


@pytest.fixture
def without_ray(monkeypatch):
    def in_process(maker, items, *_):
        return (maker(chunks.Chunk(items[start : start + 2])) for start in range(0, len(items), 2))

    monkeypatch.setattr("fewview_data.fill.ray_workers.map_chunks", in_process)


def test_a_disk_that_takes_no_more_names_the_file_and_loses_nothing(without_ray, tmp_path):
    job = text_job(tmp_path / "in", {"a1": "1", "a2": "2", "b1": "3" * 10**7})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5 * 10**6, limits[1]))
    try:
        with pytest.raises(OSError, match=r"store/shards/\w+\.parquet"):
            fill(job, tmp_path / "store", contextlib.nullcontext)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Store.open(tmp_path / "store", unfinished=True).names == ["a1", "a2"]
    assert len(list((tmp_path / "store" / "shards").iterdir())) == 1
    outcome = fill(job, tmp_path / "store", contextlib.nullcontext)
    assert (outcome.reused, outcome.written) == (2, 1)


def test_a_folder_that_cannot_be_written_is_refused(tmp_path):
    job = text_job(tmp_path / "in", {"a": "1"})
    with pytest.raises(InputError, match="a/store cannot be written"):  # permissions would not stop root
        fill(job, tmp_path / "in" / "a" / "store", contextlib.nullcontext)


def test_a_stop_before_any_write_completes_to_the_same_content(without_ray, tmp_path, monkeypatch):
    """Every write and deletion is all or nothing, so these are all the states that a kill can leave."""
    first = text_job(tmp_path / "1", {"a1": "1", "a2": "2", "b1": "3", "b2": "4", "c1": "5"})
    second = text_job(tmp_path / "2", {"a1": "one", "b1": "three", "d1": "6"})
    fill(second, tmp_path / "undisturbed", contextlib.nullcontext)
    fill(first, tmp_path / "before", contextlib.nullcontext)
    allowed = {Store.open(tmp_path / name).fingerprint for name in ("before", "undisturbed")}

    for survived in itertools.count():
        store, steps = tmp_path / f"store{survived}", itertools.count()

        def dying(real, steps=steps, survived=survived):
            def step(*arguments, **options):
                if next(steps) >= survived:
                    raise Killed
                return real(*arguments, **options)

            return step

        with monkeypatch.context() as patch, contextlib.suppress(Killed):
            patch.setattr(Location, "write_bytes", dying(Location.write_bytes))
            patch.setattr(Location, "delete", dying(Location.delete))
            fill(first, store, contextlib.nullcontext)
            fill(second, store, contextlib.nullcontext, prune=True)
            break
        with contextlib.suppress(InputError):
            assert Store.open(store).fingerprint in allowed
        fill(second, store, contextlib.nullcontext, prune=True)
        assert Store.open(store).fingerprint == Store.open(tmp_path / "undisturbed").fingerprint
        assert sorted(pd.read_parquet(store / "shards")["view_000"]) == [b"6", b"one", b"three"]
    assert survived > 20


def test_a_killed_node_worker_and_driver_lose_no_more_than_their_shards(nodes, cli, wait_until, tmp_path):
    write_shapes(tmp_path / "meshes", train=40, test=8, seed=0)
    store, commits = tmp_path / "store", Location.of(tmp_path / "store" / "commits")
    render = ["render", tmp_path / "meshes", store, "--size", 256, "--json", "--address", nodes.address]

    def wait_for_a_shard():
        seen = len(commits.children())
        wait_until(lambda: len(commits.children()) > seen or driver.poll() is not None, "a shard")
        assert driver.poll() is None, driver.communicate()

    def busy_worker(node):
        family = psutil.Process(node.pid).children(recursive=True)
        with contextlib.suppress(psutil.Error):
            return next((p for p in family if "MapBatches" in "".join(p.cmdline())), None)

    driver = nodes.start(*render)
    try:
        wait_for_a_shard()
        doomed, other = nodes.workers()
        wait_until(lambda: busy_worker(doomed), "a worker")
        nodes.kill_node(doomed)
        wait_until(lambda: busy_worker(other), "a worker").kill()
        wait_for_a_shard()
        wait_for_a_shard()
    finally:
        driver.kill()
        driver.communicate()
    kept = len(Store.open(store, unfinished=True))
    outcome = nodes.run(*render).json()
    assert 0 < kept < 288 and (outcome["reused"], outcome["written"], outcome["failed"]) == (
        kept,
        288 - kept,
        [],
    )
    cli("render", tmp_path / "meshes", tmp_path / "undisturbed", "--size", 256)
    assert Store.open(store).fingerprint == Store.open(tmp_path / "undisturbed").fingerprint
    assert len(pd.read_parquet(store / "shards", columns=["name"])) == 288


SMALL_JOB = """
import contextlib, os, signal, sys, time
from pathlib import Path
from fewview_data.fill import Job, fill
from fewview_data.store.manifest import Manifest
from fewview_data.store.samples import Item, Row
from fewview_data.files.source import Source

def make(item):
    Path("pid").write_text(str(os.getpid()))
    print("noise", flush=True)
    time.sleep(3600)

signal.signal(signal.SIGINT, signal.default_int_handler)
job = Job(Source.open("."), Manifest(kind="objects", size=(8, 8), cameras=["0"]), [Item("a", ())], make)
with contextlib.suppress(KeyboardInterrupt):
    fill(job, "store", None, small_here=True)
"""


@pytest.mark.parametrize(("send", "ending"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_a_small_job_that_is_stopped_leaves_no_process_and_no_noise(send, ending, wait_until, tmp_path):
    (tmp_path / "selectors.py").write_text("raise SystemExit('the user has a file of this name')")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    job = subprocess.Popen([sys.executable, "-P", "-c", SMALL_JOB], cwd=tmp_path, **pipes)
    worker = psutil.Process(int(wait_until((tmp_path / "pid").read_text, "the worker")))
    send(job.pid, ending)
    assert job.communicate(timeout=60) == (b"", b"")
    with contextlib.suppress(psutil.NoSuchProcess):
        wait_until(lambda: worker.status() == psutil.STATUS_ZOMBIE, "its end", 30)
