"""Which local files a job takes with it."""

import json

import yaml

from fewview.cluster.shipping import FILES, PLACEHOLDER, JobFiles


def test_files_named_in_arguments_and_in_other_files_are_shipped_once_each(tmp_path, monkeypatch):
    work, packed = tmp_path / "work", tmp_path / "packed"
    files = {
        "lr=3.YAML": "recipe: parts/base.yaml\ngrid: {reward: [task, mine.py:A]}",
        "parts/base.yaml": "selector: mine.py:B\nloop: ../lr=3.YAML",
        "mine.py": "outer",
        "parts/mine.py": "inner",
        "ring.json": '{"cameras": []}',
        "unnamed.py": "",
    }
    for name, text in files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(text)
    packed.mkdir()
    monkeypatch.chdir(work)
    job_files = JobFiles(packed)

    unchanged = [
        "sweep",
        "--out",
        "parts",
        "views=[2,3]",
        "absent.yaml",
        "$(x) 'y'",
        "~nobody-at-all/a.py",
        "x" * 300 + ".py",
    ]
    assert [job_files.argument(text) for text in unchanged] == unchanged
    assert job_files.argument("lr=3.YAML") == f"{PLACEHOLDER}lr=3.YAML"
    assert job_files.argument("--layout=ring.json") == f"--layout={PLACEHOLDER}ring.json"
    listed = job_files.argument("reward=[task, mine.py:A]").removeprefix("reward=")

    def shipped(reference):
        return (packed / FILES / reference.removeprefix(PLACEHOLDER).partition(":")[0]).read_text()

    sweep = yaml.safe_load(shipped("lr=3.YAML"))
    assert shipped(sweep["grid"]["reward"][1]) == shipped(json.loads(listed)[1]) == "outer"
    assert shipped(yaml.safe_load(shipped(sweep["recipe"]))["selector"]) == "inner"
    assert len(list((packed / FILES).iterdir())) == 5
