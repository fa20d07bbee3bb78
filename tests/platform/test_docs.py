"""The manual's commands and Python examples, run in order on generated data with the recipes cut short."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

from fewview.cli.app import app
from fewview.cli.demo import DEMOS, demo_commands
from fewview.cli.reference import reference
from fewview.config import loading as recipe
from fewview.tasks.detect.crowd import write_crowd
from fewview.training.pipeline import train_here
from fewview_data.files.source import Source
from fewview_data.rigs.calibration.cameras import Calibrator
from fewview_data.rigs.rig_file import parse_rig_file
from fewview_render.layouts import load_layout
from fewview_render.shapes import write_shapes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALK = [
    "stores",
    "rendering",
    "training",
    "extending",
    "python",
    "sweeps",
    "prediction",
    "cameras",
    "conventions",
]
WALK += ["detection", "transmission"]
SHORT = {"backbone": "test_resnet", "pretrained": False, "epochs": 1, "selector_epochs": 1, "joint_epochs": 1}
SHORT |= {"augmented_copies": 0, "episodes": 1, "validations": 1, "examples": 1}
SHORT |= {"studies": ["adaptive", "cameras"]}
SHORT |= {"detect.cell": 0.5, "detect.person_px": 16, "detect.threshold": 0.02, "transmit.input": 32}
SHORT |= {"transmit.superres.steps": 2, "transmit.superres.width": 2, "transmit.superres.crop": 8}


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture
def desk(tmp_path, monkeypatch, trials_run_here):
    """A working folder with what the manual takes as given. Training on Ray has its own tests."""
    monkeypatch.chdir(tmp_path)
    write_shapes("shapes", train=4, test=1)
    for name, shape in (("chair", "bar"), ("table", "block")):
        for file in Path("shapes", shape).rglob("*.off"):
            (target := Path("meshes", name, file.parent.name)).mkdir(parents=True, exist_ok=True)
            file.rename(target / f"{name}_{len(list(target.iterdir())) + 1:04}.off")
    shutil.copy("meshes/chair/test/chair_0001.off", "chair.off")
    write_crowd(Path("terrace"), frames=10)
    for name, file in dict(recipe.NAMED).items():
        keys = dict(recipe.flattened(yaml.safe_load(file.read_text(encoding="utf-8")))) | SHORT
        (tmp_path / f"{name}.short").write_text(yaml.safe_dump(keys))
        monkeypatch.setitem(recipe.NAMED, name, tmp_path / f"{name}.short")
    monkeypatch.setattr("fewview.training.distributed.train_on_ray", lambda plan, *_: train_here(plan))


def test_the_manual_runs(cli, desk):
    assert cli("render", "meshes", "small", "--size", 16).exit_code == 0
    assert cli("export", "small", "photos").exit_code == 0
    for page in WALK:
        for language, text in blocks(ROOT / "docs" / f"{page}.md", "sh|python"):
            if file := re.match(r"# (\w+\.py)\n", text):
                Path(file[1]).write_text(text)
            elif language == "python":
                exec(text, {})
            else:
                for line in text.splitlines():
                    program, *arguments = shlex.split(line, comments=True)
                    if program == "fewview":
                        result = cli(*arguments)
                        assert result.exit_code == 0, f"{page}.md: {line}\n{result.stderr}"
                    else:
                        subprocess.run(
                            line.replace("python", shlex.quote(sys.executable)), shell=True, check=True
                        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses_and_every_link_leads_somewhere(cli, page):
    """Also the commands that need a cluster, a download or a whole data set."""
    cli("--help")
    commands, text = typer.main.get_group(app).commands, page.read_text(encoding="utf-8")
    for line in re.findall(r"^fewview (.*)", text, re.M):
        name, *arguments = shlex.split(line.rpartition(" -- ")[2], comments=True)
        if name != "score":  # which checks that its files exist
            given = commands[name].make_context(name, arguments).params
        if name == "train":
            recipe.load_recipe(given["recipe"], recipe.parse_overrides(given["overrides"]))
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_example_files_are_read(tmp_path):
    clicked, typed = (
        parse_rig_file(text.encode(), "rig") for _, text in blocks(ROOT / "docs" / "rigs.md", "yaml")
    )
    doors = [Calibrator(Source.open(tmp_path), rig).camera("door", (720, 1280)) for rig in (clicked, typed)]
    assert doors[0].position == pytest.approx(doors[1].position, abs=0.05)
    ((_, layout),) = blocks(ROOT / "docs" / "rendering.md", "yaml")
    (tmp_path / "layout.yaml").write_text(layout)
    assert len(load_layout(str(tmp_path / "layout.yaml")).views) == 3


def test_the_reference_of_keys_is_current():
    assert (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8") == reference(), "run `make docs`"


@pytest.mark.parametrize("task", DEMOS)
def test_a_demo_names_keys_that_exist_and_spares_other_folders(cli, task, tmp_path):
    train = demo_commands(task, tmp_path / "demo")[1]
    assert recipe.load_recipe(task, recipe.parse_overrides(train[6:])).task == task
    (tmp_path / "thesis.tex").touch()
    assert "is not a demo's folder" in cli("demo", tmp_path, "--task", task).stderr
