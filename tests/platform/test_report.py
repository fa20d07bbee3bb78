import json
import os
import re
import shutil
import subprocess

import pytest

from fewview.report.presenter import Presenter
from fewview.runs.shipped import shipped_row

MARKUP = "<script>document.title='broken'</script> $x^2$"


@pytest.fixture(scope="module")
def page(cli, shape_run, tmp_path_factory):
    run = shutil.copytree(shape_run.location.local, tmp_path_factory.mktemp("report") / "run")
    evaluation = shape_run.evaluation()
    evaluation["networks"][evaluation["shipped"]["network"]]["examples"][0]["caption"] = MARKUP
    (run / "results.json").write_text(json.dumps(evaluation))
    result = cli("report", run, "--out", run.parent / "page.html")
    assert result.exit_code == 0, result.stderr
    return run.parent / "page.html"


def test_the_page_opens_with_the_answer_and_needs_nothing_else(page, shape_run):
    text = page.read_text()
    row = shipped_row(shape_run.results())
    assert f"Accuracy is {row['score']:.1f}% (95% interval {row['low']:.1f} to" in text.partition("<table")[0]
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
    assert "ends in .html" in cli("report", shape_run.location, "--out", tmp_path / "fig.pdf").stderr
    assert "neither a run nor a sweep" in cli("report", tmp_path, "--out", page).stderr


def evaluation_of(validation, lead_p=0.01, low=70):
    """Test scores favour the joint selector throughout, so only validation can make another row win."""
    scores = {"all": 90, "random": 70, "validation_best": 75, "selector": 80}
    rows = [
        {"network": network, "policy": policy, "views": 12 if policy == "all" else 2, "low": low, "high": 95}
        | {
            "score": score + (network == "joint"),
            "gain": 10,
            "p_value": 0.01,
            "lead": 5,
            "lead_p_value": lead_p,
        }
        | dict.fromkeys(("validation", "cross_validated"), validation.get((network, policy), 50))
        for network in ("fixed", "joint")
        for policy, score in scores.items()
    ]
    return {"metric": "accuracy", "samples": 9, "split": "test", "results": rows, "chance": 25}


@pytest.mark.parametrize(
    ("evaluation", "said"),
    [
        (
            evaluation_of({("joint", "selector"): 60}),
            "is 81.0% .* selector chooses.* 12 views on the fixed network.$",
        ),
        (
            evaluation_of({("fixed", "selector"): 60}),
            "is 80.0% .*75.0% with the best fixed choice.* 12 views.$",
        ),
        (
            evaluation_of({("joint", "validation_best"): 60}),
            "is 76.0% .* from a fixed choice.*81.0% with the selector",
        ),
        (evaluation_of({}, lead_p=0.2), "selector does no better than a fixed choice, as"),
        (evaluation_of({}, low=20), "no better than chance, since guessing scores 25.0%"),
    ],
)
def test_the_first_sentence_is_about_what_validated_best(evaluation, said):
    assert re.search(said, Presenter().run_answer(evaluation))


@pytest.mark.parametrize("views", [1, 12])
def test_the_first_sentence_claims_no_choice_where_there_is_none(views):
    evaluation = evaluation_of({}, lead_p=1)
    for row in evaluation["results"]:
        row["views"] = 12 if row["policy"] == "all" else views
    assert "selector" not in Presenter().run_answer(evaluation)
