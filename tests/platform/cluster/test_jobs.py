"""`submit` and `jobs` against a real job server with token authentication."""

import json
import os

AWKWARD = """it's "a" $(touch pwned) `x`; ü"""


def test_a_job_gets_its_arguments_as_text_and_returns_output_and_status(nodes, tmp_path):
    (tmp_path / f"{AWKWARD}.txt").write_text("1 0 0\n1 100 100\n")
    (tmp_path / "found.txt").write_text("1 0 0\n")
    submit = ("submit", "--address", nodes.url, "--")

    result = nodes.run(*submit, "score", f"{AWKWARD}.txt", "found.txt", "--json", cwd=tmp_path)

    assert result.exit_code == 0, result.stderr
    assert (result.json()["tp"], result.json()["fn"]) == (1, 1)
    assert "INFO" not in result.stderr
    assert not list(tmp_path.glob("pwned")) + list(nodes.folder.rglob("pwned"))

    wrong = nodes.run(*submit, "fewview", "score", "absent.txt", "found.txt", cwd=tmp_path)
    assert (wrong.exit_code, wrong.stdout) == (2, "")
    assert "absent.txt" in wrong.stderr

    listed = nodes.run("jobs", "list", "--address", nodes.url, "--json")
    first, second = listed.json()["jobs"][-2:]
    assert (first["status"], second["status"], second["exit_status"]) == ("succeeded", "failed", 2)
    log = nodes.run("jobs", "logs", first["job"], "--address", nodes.url)
    assert json.loads(log.stdout) == result.json()

    token = nodes.environment["RAY_AUTH_TOKEN"]
    assert all(token not in each.stdout + each.stderr for each in (result, wrong, listed, log))
    files = [path for path in nodes.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if token.encode() in path.read_bytes()]


def test_a_wrong_token_is_refused_without_being_shown(nodes):
    environment = nodes.environment | {"RAY_AUTH_TOKEN": "not-the-token"}
    result = nodes.run("jobs", "list", "--address", nodes.url, env=environment)
    assert result.exit_code == 2
    assert "RAY_AUTH_TOKEN" in result.stderr
    assert "not-the-token" not in result.stderr and "Traceback" not in result.stderr


def test_a_detached_job_can_be_stopped(nodes, tmp_path):
    os.mkfifo(tmp_path / "endless.txt")  # reading it waits for ever
    command = ("--", "score", "endless.txt", "endless.txt")
    job = nodes.run("submit", "--address", nodes.url, "--detach", *command, cwd=tmp_path).stdout.strip()

    assert nodes.run("jobs", "stop", job, "--address", nodes.url, "--json").json()["stopped"]

    followed = nodes.run("jobs", "logs", job, "--follow", "--address", nodes.url)
    assert followed.exit_code == 1 and f"{job} stopped" in followed.stderr
