"""Transmission results as text, for the terminal and for the report. Needs no torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fewview.report.summary import Summary
from fewview.report.text import Evaluation, TextTable
from fewview.transmission.tradeoffs import Row, cheapest

if TYPE_CHECKING:
    from fewview.sweeps.folder import Sweep

LINK_NAMES = {"3g": "3G", "lte": "LTE", "wifi": "Wi-Fi"}
TOLERANCES = (0.0, 0.5, 1.0, 2.0, 5.0)


def scheme_table(rows: Sequence[Row], link: str) -> TextTable:
    header = ["Scheme", "Views", "Whole", "Accuracy, % (95% interval)", "Against full", "Bytes"]
    header += [*(f"{name}, J" for name in LINK_NAMES.values()), f"{LINK_NAMES[link]}, ms", "Setting"]
    return header, [
        [
            row["policy"],
            f"{row['views']:.3g}",
            f"{row['whole_views']:.2g}",
            f"{row['score']:.1f} ({row['low']:.1f} to {row['high']:.1f})",
            "{against_full:+.1f} ({against_full_low:+.1f} to {against_full_high:+.1f})".format_map(row)
            * (row["policy"] != "full"),
            f"{row['bytes']:,.0f}",
            *(f"{row[f'joules_{name}']:.3g}" for name in LINK_NAMES),
            f"{row['latency_ms']:,.0f}",
            row["note"],
        ]
        for row in rows
    ]


def verdict(rows: Sequence[Row], tolerance: float, link: str) -> str:
    """Names the cheapest of the rows that is within the tolerance on validation."""
    best, full = cheapest(rows, tolerance), next(row for row in rows if row["policy"] == "full")
    return (
        f"The cheapest setting that loses at most {tolerance:g} point{'s' * (tolerance != 1)} on validation "
        f"is {_named(best)}: {best['score']:.1f}% against {full['score']:.1f}% with every view whole, for "
        f"{full['bytes'] / best['bytes']:.3g}× fewer bytes and {full['joules'] / best['joules']:.3g}× less "
        f"modelled energy on {LINK_NAMES[link]}."
    )


def _named(row: Row) -> str:
    return row["policy"] + (f" ({row['note']})" if row["note"] else "")


def swept_rows(sweep: "Sweep") -> list[Row]:
    """Each distinct row of a sweep that scored one transmit run at many settings; none for other sweeps."""
    rows: dict[tuple[object, ...], Row] = {}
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


class SchemeSummary(Summary):
    def run_table(self, evaluation: Evaluation) -> TextTable:
        return scheme_table(evaluation["results"], evaluation["transmission"]["link"])

    def run_answer(self, evaluation: Evaluation) -> str:
        found = evaluation["transmission"]
        return verdict(evaluation["results"], found["tolerance"], found["link"])

    def sweep_tables(self, sweep: "Sweep") -> list[TextTable]:
        return [tolerance_table(sweep)] if swept_rows(sweep) else super().sweep_tables(sweep)

    def sweep_answer(self, sweep: "Sweep") -> str:
        if not (rows := swept_rows(sweep)):
            return super().sweep_answer(sweep)
        tolerance = float(swept_key(sweep, "tolerance"))
        said = verdict(rows, tolerance, swept_key(sweep, "link"))
        papers = cheapest([row for row in rows if row["policy"] != "selective"], tolerance)
        if papers is not cheapest(rows, tolerance):
            said += f" Of the paper's schemes it is {_named(papers)}: "
            said += f"{papers['score']:.1f}% for {papers['joules']:.3g} J."
        return said
