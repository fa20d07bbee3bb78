"""A run's answer in sentences: what it ships and scores, and how many views that takes."""

from fewview.report.text import counted, interval, metric_name
from fewview.runs.run import Findings
from fewview.runs.shipped import Row, best_row, shipped_row
from fewview_data.store.manifest import model_labelled

SIGNIFICANT = 0.05
HOW = {"selector": "that the selector chooses", "validation_best": "from a fixed choice of cameras"}


def headline(evaluation: Findings) -> str:
    """One sentence, with the score of what `predict` does unasked, and what that stands against."""
    results = evaluation["results"]
    shipped, whole = shipped_row(results), best_row(results, ["all"])
    rows = {row["policy"]: row for row in results if row["network"] == shipped["network"]}
    views = counted(shipped["views"], "view")
    views = f"{views} {HOW[shipped['policy']]}" if shipped["policy"] in HOW else f"all {views}"
    kind = (
        "learnt" if evaluation.get("learnt", {}).get("only") else evaluation["split"].replace("all", "unseen")
    )
    said = (
        f"{metric_name(evaluation['metric'])} is {shipped['score']:.1f}% (95% interval {shipped['low']:.1f} "
        f"to {shipped['high']:.1f}) with {views}, on {counted(evaluation['samples'], f'{kind} sample')} and "
        f"the {shipped['network']} network"
    )
    others = {
        "selector": "the selector",
        "validation_best": "the best fixed choice",
        "random": "random views",
    }
    against = [
        f"{rows[policy]['score']:.1f}% with {words}"
        + f" of {counted(rows[policy]['views'], 'view')}" * (shipped is whole and policy != "random")
        for policy, words in others.items()
        if policy in rows and policy != shipped["policy"]
    ]
    if shipped["policy"] != "all":
        network = f" on the {whole['network']} network" * (whole["network"] != shipped["network"])
        against.append(f"{whole['score']:.1f}% with all {counted(whole['views'], 'view')}{network}")
    return f"{said}, against {_joined(against)}{_warning(shipped, rows, evaluation.get('chance'))}."


def _warning(shipped: Row, rows: dict[str, Row], chance: float | None) -> str:
    if chance is not None and shipped["low"] <= chance:
        return f"; that is no better than chance, since guessing scores {chance:.1f}%"
    if not (selector := rows.get("selector")) or selector["views"] in (1, rows["all"]["views"]):
        return ""
    fixed = rows["validation_best"]
    beats = {
        "a fixed choice": fixed.get("lead", 0) > 0 and fixed["lead_p_value"] < SIGNIFICANT,
        "chance": selector["gain"] > 0 and selector["p_value"] < SIGNIFICANT,
    }
    level = [name for name, beaten in beats.items() if not beaten]
    return (
        f"; the selector does no better than {' or than '.join(level)}, as far as these samples show"
        * bool(level)
    )


def views_to_compute(evaluation: Findings) -> list[str]:
    """With every camera in place: what computing few views loses to the whole rig."""
    results = evaluation["results"]
    shipped, adaptive = shipped_row(results), best_row(results, ["adaptive"])
    if "loss" not in shipped:
        return []
    said = (
        f"With every camera in place, computing {counted(shipped['views'], 'view')} of each sample loses "
        f"{interval(shipped, 'loss', sign='')} points to the whole rig"
    )
    if adaptive:
        said += (
            f", and --views auto loses {interval(adaptive, 'loss', sign='')} at {adaptive['views']:.2f} views"
        )
    return [f"{said}."]


def sample_notes(evaluation: Findings) -> list[str]:
    """What a reader must know of the samples that were scored."""
    notes = [model_labelled(model)] if (model := evaluation.get("label_model")) else []
    if repeated := evaluation.get("repeated"):
        notes.append(
            f"The published splits share content: {repeated:,} of these samples also stand in an earlier "
            "split. `fewview inspect` names them."
        )
    if (learnt := evaluation.get("learnt")) and learnt.get("only"):
        notes.append("The run has learnt all of these samples, so their score says nothing about new ones.")
    elif learnt:
        row = best_row(
            learnt["results"], [(shipped_row(evaluation["results"]) or learnt["results"][0])["policy"]]
        )
        notes.append(
            f"{counted(learnt['samples'], 'further sample')} that the run has learnt are scored apart: "
            f"{row['score']:.1f}% with the policy {row['policy']}."
        )
    return notes


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
