"""An evaluation's rows as a table of text, for the terminal and for the report."""

from typing import Any

from fewview.transmission.tables import scheme_table

METRICS = {"accuracy": "Accuracy", "moda": "MODA"}


def result_table(evaluation: dict[str, Any]) -> tuple[list[str], list[list[str]]]:
    if found := evaluation.get("transmission"):
        return scheme_table(evaluation["results"], found["link"])
    metric = METRICS[evaluation["metric"]]
    header = ["Network", "Policy", "Views", f"{metric}, %", "Against random (95% interval)", "Note"]
    rows = [
        [
            row["network"],
            row["policy"],
            f"{row['views']:.3g}",
            f"{row['score']:.1f}",
            f"{row['gain']:+.1f} ({row['gain_low']:+.1f} to {row['gain_high']:+.1f})"
            if "gain" in row
            else "",
            row["note"],
        ]
        for row in evaluation["results"]
    ]
    return header, rows
