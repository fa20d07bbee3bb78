"""Sweeps on Ray Tune: on one machine, on S3, and as a job on nodes that fail."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import psutil
import yaml

from fewview.config.loading import load_recipe
from fewview.runs.run import Run
from fewview.sweeps.folder import read_sweep
from fewview.training.plan import plan_run
from fewview_data.files.location import Location


def write_sweep(folder, tiny, **more):
    (folder / "recipe.yaml").write_text(yaml.safe_dump(tiny | {"selector": "select.py:ByFirstCamera"}))
    sweep = {
        "recipe": "recipe.yaml",
        "set": {"stages": ["selector"]},
        "grid": {"views": [2, 3], "reward": ["select.py:nearby"]},
        "seeds": 2,
        "resources": {"cpus": 1, "gpus": 0},
    }
    (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep | more, sort_keys=False))
    return folder / "sweep.yaml"


def held(signals):
    """The live processes that wait in the reward."""
    processes = []
    for path in signals.glob("held-*"):
        with suppress(psutil.Error):
            process = psutil.Process(int(path.name.removeprefix("held-")))
            processes += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return processes


def test_faults_on_a_cluster_leave_the_table_of_an_undisturbed_sweep(
    cli, nodes, trials_run_here, shape_store, tiny, own_code, tmp_path, wait_until
):
    signals, sweep = tmp_path / "signals", write_sweep(own_code, tiny)
    result = cli("sweep", sweep, "--data", shape_store, "--out", tmp_path / "calm", "--json")
    assert result.exit_code == 0, result.stderr
    undisturbed = read_sweep(tmp_path / "calm").results.trials.drop(columns="seconds")
    assert undisturbed["status"].tolist() == ["done"] * 4

    (signals / "hold").touch()
    command = ["--", "sweep", "my code/sweep.yaml", "--data", shape_store, "--out", "out", "--json"]
    job = nodes.run("submit", "--address", nodes.url, "--detach", *command, cwd=tmp_path).stdout.strip()
    own_code.rename(tmp_path / "elsewhere")  # the job has its own copies

    first, second = wait_until(lambda: len(found := held(signals)) == 2 and found, "two running trials")
    assert set(read_sweep(tmp_path / "out").results.trials["status"]) == {"pending"}
    (node,) = [node for node in nodes.workers() if node.pid in [parent.pid for parent in second.parents()]]
    first.kill()
    nodes.kill_node(node)
    wait_until(lambda: set(held(signals)) - {first, second}, "a trial to start again")

    (head, _), *_ = nodes.nodes
    entry = "fewview.cli.job_entry"
    family = psutil.Process(head.pid).children(recursive=True)
    (driver,) = [process for process in family if entry in process.cmdline()]
    driver.kill()
    ended = nodes.run("jobs", "logs", job, "--follow", "--address", nodes.url)
    assert ended.exit_code == 1 and "Submit it again" in ended.stderr
    wait_until(lambda: not held(signals), "the trials to end with their driver")

    (signals / "hold").unlink()
    (tmp_path / "elsewhere").rename(own_code)
    result = cli("sweep", sweep, "--data", shape_store, "--out", tmp_path / "out", "--json")
    assert result.exit_code == 0, result.stderr
    assert pd.read_parquet(result.json()["table"]).drop(columns="seconds").equals(undisturbed)
    assert len(list((tmp_path / "out" / "shared").iterdir())) == 2  # a task network for each seed


def test_a_failed_trial_is_a_row_and_the_winner_is_a_recipe(cli, shape_store, tiny, own_code, tmp_path):
    out, sweep = tmp_path / "out", write_sweep(own_code, tiny, seeds=1)
    (tmp_path / "signals" / "fail").touch()

    result = cli("sweep", sweep, "--data", shape_store, "--out", out, "--json")

    answer = result.json()
    assert (result.exit_code, answer["trials"], answer["failed"]) == (1, 2, 1)
    assert answer["best"] == {"views": 2, "reward": "select.py:nearby"}
    table = pd.read_parquet(answer["table"])
    assert table["status"].tolist() == ["done", "failed"] and "`batch`" in table["error"][1]
    assert all("nearby" in (out / f"summary.{suffix}").read_text() for suffix in ("csv", "md", "tex"))

    shutil.rmtree(own_code)
    out = out.rename(tmp_path / "moved")
    plan = plan_run(load_recipe(str(out / "winners" / "views-2.yaml")), shape_store, tmp_path / "again")
    assert (plan.recipe.stages, set(dict(plan.recipe.code()))) == (
        ("task", "selector"),
        {"reward", "selector"},
    )
    trial = Run.open(out / "trials" / table["trial"][0])
    assert plan.recipe.stage_key("selector") == trial.recipe.stage_key("selector")


def test_a_trial_of_two_workers_on_s3_outlives_one_of_them(
    cli, s3, shape_store, trained, own_code, tmp_path, wait_until
):
    signals = tmp_path / "signals"
    (signals / "hold").touch()

    def kill_a_worker():
        try:
            wait_until(lambda: len(found := held(signals)) == 2 and found, "two workers")[0].kill()
        finally:
            (signals / "hold").unlink()

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_a_worker)
        overrides = ["views=2", f"reward={own_code}/select.py:nearby", "resources={workers: 2, gpus: 0}"]
        result = cli("sweep", "views", "--data", shape_store, "--from", trained, "--out", s3, *overrides)
    killing.result()

    assert result.exit_code == 0, result.stderr
    (folder,) = (Location.of(s3) / "trials").children()
    assert [row["epoch"] for row in Run.open(folder).history("selector")] == [1, 2, 3]
