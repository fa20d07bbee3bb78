"""An evaluation as tables and sentences, for the terminal and for the report."""

from typing import Any

from fewview.runs.run import Findings

METRICS = {"accuracy": "Accuracy", "moda": "MODA"}
TextTable = tuple[list[str], list[list[str]]]


def metric_name(metric: str) -> str:
    return METRICS.get(metric, metric[:1].upper() + metric[1:])


def counted(number: float, noun: str) -> str:
    return f"{number:,.{0 if number == int(number) else 2}f} {noun}{'s' * (number != 1)}"


def score_label(metric: str) -> str:
    return f"{metric_name(metric)}, %"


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


def loss_in_words(row: dict[str, Any], confidence: int) -> str:
    loss, low, high = (row[key] for key in ("loss", "loss_low", "loss_high"))
    verb, loss, low, high = (
        ("loses", loss, low, high) if round(loss, 1) >= 0 else ("gains", -loss, -high, -low)
    )
    return f"{verb} {loss:z.1f} points ({confidence}% interval {low:z.1f} to {high:z.1f})"


def _flops(count: float) -> str:
    for size, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:.1f}{prefix}"
    return f"{count:.0f}"
