"""A run's answer in sentences: what it ships and scores, and how many views that takes."""

from fewview.report.text import counted, loss_in_words, metric_name
from fewview.runs.run import Findings
from fewview.runs.shipped import Row, best_row, shipped_row
from fewview_data.store.manifest import model_labelled

SIGNIFICANT = 0.05
HOW = {
    "selector": "that the selector chooses",
    "validation_best": "from a fixed choice",
    "random": "at random",
}
OTHERS = {"selector": "the selector", "validation_best": "the best fixed choice", "random": "random views"}


def headline(evaluation: Findings) -> str:
    """One sentence, with the score of what `predict` does unasked, and what that stands against."""
    results = evaluation["results"]
    shipped, whole = shipped_row(results), best_row(results, ["all"])
    # The policies are compared on one network: the shipped one, unless only the other has a selector.
    network = (
        best_row(results, ["selector"], shipped["network"]) or best_row(results, ["selector"]) or shipped
    )["network"]
    rows = {row["policy"]: row for row in results if row["network"] == network}
    few = rows["random"]["views"]
    chooses = 1 < few < whole["views"]
    views = (
        _all(shipped) if shipped is whole else counted(few, "view") + f" {HOW[shipped['policy']]}" * chooses
    )
    kind = (
        "learnt" if evaluation.get("learnt", {}).get("only") else evaluation["split"].replace("all", "unseen")
    )
    said = (
        f"{metric_name(evaluation['metric'])} is {shipped['score']:.1f}% (95% interval {shipped['low']:.1f} "
        f"to {shipped['high']:.1f}) with {views}, on {counted(evaluation['samples'], f'{kind} sample')} and "
        f"the {shipped['network']} network"
    )
    others = [
        (rows.get(policy), words)
        for policy, words in OTHERS.items()
        if chooses and policy != shipped["policy"]
    ]
    if shipped is whole:
        others = [(row, f"{counted(few, 'view')} {HOW[row['policy']]}") for row, _ in others if row]
    elif few < whole["views"]:
        others.append((whole, _all(whole)))
    against = [
        f"{row['score']:.1f}% with {words}"
        + f" on the {row['network']} network" * (row["network"] != shipped["network"])
        for row, words in others
        if row
    ]
    said += f", against {_joined(against)}" if against else ""
    if (chance := evaluation.get("chance")) is not None and shipped["low"] <= chance:
        return f"{said}; that is no better than chance, since guessing scores {chance:.1f}%."
    if chooses and "selector" in rows and (level := " or than ".join(_unbeaten(rows))):
        return f"{said}; the selector does no better than {level}, as far as these samples show."
    return f"{said}."


def _all(row: Row) -> str:
    return "the only view" if row["views"] == 1 else f"all {counted(row['views'], 'view')}"


def _unbeaten(rows: dict[str, Row]) -> list[str]:
    """What the selector is not significantly ahead of."""
    leads = {
        "a fixed choice": (
            rows["validation_best"].get("lead", 0),
            rows["validation_best"].get("lead_p_value", 1),
        ),
        "chance": (rows["selector"]["gain"], rows["selector"]["p_value"]),
    }
    return [name for name, (lead, p_value) in leads.items() if lead <= 0 or p_value >= SIGNIFICANT]


def views_to_compute(evaluation: Findings) -> list[str]:
    """With every camera in place: what computing few views loses to the whole rig."""
    results = evaluation["results"]
    shipped, adaptive = shipped_row(results), best_row(results, ["adaptive"])
    if "loss" not in shipped or shipped["views"] == best_row(results, ["all"])["views"]:
        return []
    said = (
        f"With every camera in place, computing {counted(shipped['views'], 'view')} of each sample "
        f"{loss_in_words(shipped, 95)} against the whole rig"
    )
    if adaptive:
        said += (
            f", and --views auto {loss_in_words(adaptive, 95)} with a mean of {adaptive['views']:.2f} views"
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
            f"What the run has learnt is scored apart: {row['score']:.1f}% on "
            f"{counted(learnt['samples'], 'further sample')}, with the policy {row['policy']}."
        )
    return notes


def _joined(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
