"""Transmission results as text, for the terminal and for the report. Needs no torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fewview.report.text import TextTable, interval
from fewview.transmission.evaluation.tradeoffs import ResultRow, cheapest

if TYPE_CHECKING:
    from fewview.sweeps.folder import Sweep

LINK_NAMES = {"3g": "3G", "lte": "LTE", "wifi": "Wi-Fi"}
TOLERANCES = (0.0, 0.5, 1.0, 2.0, 5.0)


def scheme_table(rows: Sequence[ResultRow], link: str) -> TextTable:
    header = ["Scheme", "Views", "Whole", "Accuracy, % (95% interval)", "Against full", "Bytes"]
    header += [*(f"{name}, J" for name in LINK_NAMES.values()), f"{LINK_NAMES[link]}, ms", "Setting"]
    return header, [
        [
            row["policy"],
            f"{row['views']:.3g}",
            f"{row['whole_views']:.2g}",
            f"{row['score']:.1f} ({row['low']:.1f} to {row['high']:.1f})",
            interval(row, "against_full") * (row["policy"] != "full"),
            f"{row['bytes']:,.0f}",
            *(f"{row[f'joules_{name}']:.3g}" for name in LINK_NAMES),
            f"{row['latency_ms']:,.0f}",
            row["note"],
        ]
        for row in rows
    ]


def verdict(rows: Sequence[ResultRow], tolerance: float, link: str) -> str:
    """Names the cheapest of the rows that is within the tolerance on validation."""
    best, full = cheapest(rows, tolerance), next(row for row in rows if row["policy"] == "full")
    return (
        f"The cheapest setting that loses at most {tolerance:g} point{'s' * (tolerance != 1)} on validation "
        f"is {named(best)}: {best['score']:.1f}% against {full['score']:.1f}% with every view whole, for "
        f"{full['bytes'] / best['bytes']:.3g}× fewer bytes and {full['joules'] / best['joules']:.3g}× less "
        f"modelled energy on {LINK_NAMES[link]}."
    )


def named(row: ResultRow) -> str:
    return row["policy"] + (f" ({row['note']})" if row["note"] else "")


def swept_rows(sweep: "Sweep") -> list[ResultRow]:
    """Each distinct row of a sweep that scored one transmit run at many settings; none for other sweeps."""
    rows: dict[tuple[object, ...], ResultRow] = {}
    for trial in sweep.manifest.trials:
        outcome = sweep.results.outcomes.get(trial.id)
        for row in outcome.results if outcome and "merit" in outcome.objective else ():
            rows.setdefault((row["policy"], row["note"], row["joules"], row["latency_ms"]), row)
    return list(rows.values())


def swept_key(sweep: "Sweep", name: str) -> str:
    return str(sweep.base_value(f"transmit.{name}"))


def tolerance_table(sweep: "Sweep") -> TextTable:
    """The cheapest setting of the paper's schemes for each of several tolerances."""
    rows = [row for row in swept_rows(sweep) if row["policy"] != "selective"]
    tolerances = sorted({*TOLERANCES, float(swept_key(sweep, "tolerance"))})
    header, lines = scheme_table([cheapest(rows, loss) for loss in tolerances], swept_key(sweep, "link"))
    return ["Loss allowed", *header], [
        [f"{loss:g}", *line] for loss, line in zip(tolerances, lines, strict=True)
    ]
