"""Means, paired tests, winners and their tables, against hand-worked cases and SciPy."""

import csv
import io
import math

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from fewview_base.spreadsheets import to_csv
from fewview_tune import tables
from fewview_tune.summary import Results
from fewview_tune.trials import Outcome, Trial


def results_of(*settings, base=None):
    """Each setting comes with one (validation, test) pair or state for each seed."""
    planned, outcomes = [], {}
    for setting, seeds in settings:
        for seed, given in enumerate(seeds):
            trial = Trial(id=str(len(planned)), setting=setting, seed=seed, views=setting.get("views", 2))
            planned.append(trial)
            if isinstance(given, tuple):
                row = {
                    "network": "fixed",
                    "policy": "selector",
                    "views": 2,
                    "validation": given[0],
                    "score": given[1],
                }
                outcomes[trial.id] = Outcome(status="done", results=[row], objective=row)
            elif given != "pending":
                outcomes[trial.id] = Outcome(status=given)
    return Results(list(settings[0][0]), planned, outcomes, base or {})


def test_means_and_the_paired_test_against_the_recipes_own_setting():
    other, own = [81.0, 85.5, 90.0], [80.0, 84.0, 87.0]
    results = results_of(
        ({"reward": "task"}, [(0, score) for score in other]),
        ({"reward": "margin"}, [(0, score) for score in own]),
        base={"reward": "margin"},
    )
    first, second = results.summary.to_dict("records")
    assert (first["score"], first["deviation"]) == (85.5, 4.5)
    assert first["difference"] == pytest.approx(5.5 / 3)
    assert first["p_value"] == pytest.approx(stats.ttest_rel(other, own).pvalue)
    assert second["base"] and math.isnan(second["p_value"])
    assert tables.summary_table(results)["test"].tolist() == ["85.5 ± 4.5", "83.7 ± 3.5"]


def test_winners_go_by_mean_validation_for_each_view_count_and_need_every_seed():
    results = results_of(
        ({"views": 2, "x": "best test"}, [(70, 99), (70, 99)]),
        ({"views": 2, "x": "best seed"}, [(95, 50), (55, 50)]),
        ({"views": 2, "x": "best mean"}, [(80, 60), (80, 62)]),
        ({"views": 2, "x": "failed"}, [(100, 100), "failed"]),
        ({"views": 3, "x": "stopped"}, ["stopped", "stopped"]),
        ({"views": 3, "x": "unfinished"}, [(100, 100), "pending"]),
        ({"views": 3, "x": "only"}, [(80, 1), (80, 1)]),
    )
    assert [(each.views, each.setting["x"]) for each in results.winners] == [(2, "best mean"), (3, "only")]
    assert results.best.views == 2
    assert results.summary["seeds"].tolist() == [2, 2, 2, 1, 0, 1, 2]
    assert results.summary["base"].tolist() == [True, False, False, False, True, False, False]


def test_tables_exist_before_any_trial_has_finished_and_hold_values_of_any_type():
    results = results_of(({"cameras": [0, 2]}, ["pending"]), ({"cameras": None}, ["failed"]))
    assert pd.read_parquet(io.BytesIO(results.trials.to_parquet()))["cameras"].tolist() == ["[0, 2]", "null"]
    assert tables.summary_table(results)["remarks"].tolist() == ["1 pending", "1 failed"]
    assert results.best is None and tables.policy_table(results).empty
    unsampled = Results(["x"], [], {}, {})
    assert unsampled.summary["p_value"].empty and unsampled.trials.to_parquet()
    assert tables.to_latex(tables.summary_table(unsampled), []) and tables.to_markdown(
        tables.policy_table(unsampled), []
    )


def test_sweeps_on_different_stores_join_by_setting():
    ring = results_of(({"views": 2}, [(0, 80)]), ({"views": 3}, [(0, 90)]))
    rig = results_of(({"views": 3}, [(0, 70), (0, 72)]), ({"views": 4}, ["failed"]))
    assert tables.joined_table({"ring": ring, "rig": rig}).to_numpy().tolist() == [
        ["2", "80.0", ""],
        ["3", "90.0", "71.0 ± 1.4"],
        ["4", "", ""],
    ]


def test_a_users_text_stays_text():
    name = "=SUM(A1) <b>|*a*_b_ [x](y) `c` \\input{z} 5% & $\nnext"
    results = results_of(({"variant": name}, [(1, -2)]))
    table = tables.summary_table(results)

    (row,) = csv.DictReader(io.StringIO(to_csv(results.summary)))
    assert (row["variant"], float(row["score"])) == (f"'{name}", -2)

    tokens = MarkdownIt().enable("table").parse(tables.to_markdown(table, []))
    cells = [token.children for token in tokens if token.type == "inline"]
    assert [(child.type, child.content) for child in cells[len(table.columns)]] == [
        ("text", name.replace("\n", " "))
    ]

    latex = tables.to_latex(table, ["a\nnote"])
    assert r"\textbackslash{}input\{z\} 5\% \& \$ next" in latex and latex.startswith("% a note\n")
