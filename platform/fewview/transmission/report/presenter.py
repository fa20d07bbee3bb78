"""A `transmit` run or sweep is shown as a table of schemes, and the cheapest of them."""

from typing import TYPE_CHECKING

from fewview.report.blocks import Section
from fewview.report.presenter import Presenter
from fewview.report.text import TextTable
from fewview.runs.run import Findings, Run
from fewview.transmission.evaluation.tradeoffs import cheapest
from fewview.transmission.report import text

if TYPE_CHECKING:
    from fewview.sweeps.folder import Sweep


class SchemePresenter(Presenter):
    def run_table(self, evaluation: Findings) -> TextTable:
        return text.scheme_table(evaluation["results"], evaluation["transmission"]["link"])

    def run_answer(self, evaluation: Findings) -> str:
        found = evaluation["transmission"]
        return text.verdict(evaluation["results"], found["tolerance"], found["link"])

    def sweep_tables(self, sweep: "Sweep") -> list[TextTable]:
        return [text.tolerance_table(sweep)] if text.swept_rows(sweep) else super().sweep_tables(sweep)

    def sweep_answer(self, sweep: "Sweep") -> str:
        if not (rows := text.swept_rows(sweep)):
            return super().sweep_answer(sweep)
        tolerance = float(text.swept_key(sweep, "tolerance"))
        said = text.verdict(rows, tolerance, text.swept_key(sweep, "link"))
        papers = cheapest([row for row in rows if row["policy"] != "selective"], tolerance)
        if papers is not cheapest(rows, tolerance):
            said += f" Of the paper's schemes it is {text.named(papers)}: "
            said += f"{papers['score']:.1f}% for {papers['joules']:.3g} J."
        return said

    def run_sections(self, run: Run, evaluation: Findings) -> list[Section]:
        from fewview.transmission.report.sections import importance, schemes, superres

        return [schemes(evaluation), importance(evaluation), superres(evaluation)]

    def sweep_sections(self, sweep: "Sweep") -> list[Section]:
        from fewview.report.sweeps import tables
        from fewview.transmission.report.sections import cheapest_settings, thresholds

        if not (rows := text.swept_rows(sweep)):
            return super().sweep_sections(sweep)
        return [cheapest_settings(sweep, rows), thresholds(sweep, rows), tables(sweep, folded=True)]
