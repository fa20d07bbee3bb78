import json
import os
import re
import shutil
import subprocess

import pytest

from fewview.report.presenter import Presenter
from fewview.report.text import camera_advice

MARKUP = "<script>document.title='broken'</script> $x^2$"


@pytest.fixture(scope="module")
def page(cli, shape_run, tmp_path_factory):
    run = shutil.copytree(shape_run.location.local, tmp_path_factory.mktemp("report") / "run")
    evaluation = shape_run.evaluation()
    evaluation["networks"]["joint"]["examples"][0]["caption"] = MARKUP
    (run / "results.json").write_text(json.dumps(evaluation))
    result = cli("report", run, "--out", run.parent / "page.html")
    assert result.exit_code == 0, result.stderr
    return run.parent / "page.html"


def test_the_page_opens_with_the_answer_and_needs_nothing_else(page, shape_run):
    text = page.read_text()
    chosen = next(
        row for row in shape_run.results() if (row["network"], row["policy"]) == ("joint", "selector")
    )
    assert f"{chosen['score']:.1f}% with 2 that the selector chooses" in text.partition("<table")[0]
    assert {address[:1] for address in re.findall(r'href="([^"]*)', text)} == {"#"}
    assert {address[:5] for address in re.findall(r'src="([^"]*)', text)} == {"data:"}
    assert text.count('class="chosen"') == 2 * 2


def test_a_browser_shows_markup_as_text(page, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("the system package chromium is not installed")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = [chromium, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"]
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>fewview report</title>" in shown
    assert "&lt;script&gt;document.title" in shown


def test_only_an_earlier_report_is_replaced(cli, page, shape_run, tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    assert cli("report", shape_run.location, "--out", tmp_path / "index.html").exit_code == 2
    assert (tmp_path / "index.html").read_text() == "my home page"
    assert "neither a run nor a sweep" in cli("report", tmp_path, "--out", page).stderr


def test_the_advice_calls_cameras_by_their_names():
    study = {
        "advised": [1, 2],
        "ranking": [2, 1, 0],
        "allowed_loss": 1,
        "kept": [{"cameras": [1, 2], "score": 90}],
    }
    study["half"] = {"all": 91, "cameras": 2, "ranked": 90, "random": 80}
    evaluation = {"split": "test", "networks": {"fixed": {"cameras": study}}}
    assert "cameras: 1 (C2), 2 (C3)." in camera_advice(evaluation, ["C1", "C2", "C3"])[0]
    assert "cameras: 1, 2." in camera_advice(evaluation, ["0", "1", "2"])[0]


@pytest.mark.parametrize(
    ("fixed", "said"), [(91, "91.0% with all 12 views (on the fixed network),"), (90, "views, 80")]
)
def test_the_answer_says_whose_score_all_views_have(fixed, said):
    scores = {
        ("fixed", "all"): fixed,
        ("joint", "all"): 90,
        ("joint", "selector"): 80,
        ("joint", "random"): 70,
    }
    rows = [{"network": n, "policy": p, "score": score, "views": 12} for (n, p), score in scores.items()]
    assert said in Presenter().run_answer(
        {"metric": "accuracy", "samples": 9, "split": "test", "results": rows}
    )
