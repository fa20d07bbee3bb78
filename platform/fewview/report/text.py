"""An evaluation as tables and sentences, for the terminal and for the report."""

from typing import Any

from fewview.runs.cameras import listed_cameras
from fewview.runs.run import Findings

METRICS = {"accuracy": "Accuracy", "moda": "MODA"}
TextTable = tuple[list[str], list[list[str]]]


def score_label(metric: str) -> str:
    return f"{METRICS[metric]}, %"


def result_table(evaluation: Findings) -> TextTable:
    header = ["Network", "Policy", "Views", score_label(evaluation["metric"])]
    header += ["Against random (95% interval)", "Selector's lead", "Note"]
    rows = [
        [
            row["network"],
            row["policy"],
            f"{row['views']:.3g}",
            f"{row['score']:.1f}",
            interval(row, "gain") if "gain" in row else "",
            f"{row['lead']:+.1f} (p = {row['lead_p_value']:.3f})" if "lead" in row else "",
            row["note"],
        ]
        for row in evaluation["results"]
    ]
    return header, rows


def last_with(evaluation: Findings, study: str) -> tuple[str, dict[str, Any]] | None:
    """A study of the network that predicts by default, with that network's name."""
    found = [(name, each[study]) for name, each in evaluation.get("networks", {}).items() if study in each]
    return found[-1] if found else None


def camera_advice(evaluation: Findings, names: list[str]) -> list[str]:
    """Which cameras to keep, in plain words."""
    if not (found := last_with(evaluation, "cameras")):
        return []
    study = found[1]
    advised, half, count = study["advised"], study["half"], len(study["ranking"])
    row = next(row for row in study["kept"] if row["cameras"] == advised)
    allowed = f"at most {study['allowed_loss']:g} point{'s' * (study['allowed_loss'] != 1)} on validation"
    keep = f"Keep all {count} cameras: the selector needs them to lose {allowed}."
    if len(advised) < count:
        keep = (
            f"Keep {len(advised)} of the {count} cameras: {listed_cameras(advised, names)}. They are the "
            f"fewest with which the selector loses {allowed}. It then scores {row['score']:.1f}% on the "
            f"{evaluation['split']} samples, against {half['all']:.1f}% when it may choose among all {count}."
        )
    return [
        keep,
        f"With only the {half['cameras']} most used cameras it scores {half['ranked']:.1f}%, and with "
        f"{half['cameras']} at random {half['random']:.1f}%.",
    ]


def camera_table(study: dict[str, Any], metric: str, names: list[str]) -> TextTable:
    """Each row keeps the cameras of the rows above it, and adds to them."""
    sizes = [len(row["cameras"]) for row in study["kept"]]
    header = ["Keep", "Adds cameras", "Views", metric, "Points lost (95% interval)", "Using all kept, %"]
    rows = [
        [
            str(len(row["cameras"])),
            listed_cameras(study["ranking"][before : len(row["cameras"])], names),
            f"{row['views']:.3g}",
            f"{row['score']:.1f}",
            interval(row, "loss", sign=""),
            f"{row['all_score']:.1f}",
        ]
        for before, row in zip([0, *sizes], study["kept"], strict=False)
    ]
    return header, rows


def cost_table(evaluation: Findings) -> TextTable:
    header = ["Policy", "Views", "Backbone", "Head", "Selector", "Samples a second", "Speed-up"]
    header += ["Latency, ms"]
    found = evaluation["cost"]["rows"]
    rows = [
        [
            row["policy"],
            f"{row['views']:.3g}",
            *(_flops(row["flops"][part]) for part in ("backbone", "head", "selector")),
            f"{row['samples_per_second']:,.1f}",
            f"{row['samples_per_second'] / found[0]['samples_per_second']:.1f}×",
            f"{row['latency_ms']:,.1f}",
        ]
        for row in found
    ]
    return header, rows


def cost_note(evaluation: Findings) -> str:
    return (
        "FLOPs of a sample, with a multiply-add as one. Speed counts reading and decoding, and was measured "
        f"briefly on: {evaluation['cost']['device']}."
    )


def interval(row: dict[str, Any], name: str, sign: str = "+") -> str:
    middle, low, high = (format(row[key], f"{sign}z.1f") for key in (name, f"{name}_low", f"{name}_high"))
    return f"{middle} ({low} to {high})"


def _flops(count: float) -> str:
    for size, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:.1f}{prefix}"
    return f"{count:.0f}"
