"""How a task's results are shown, in the terminal and in the report."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from fewview.config.tasks import task_spec
from fewview.report.blocks import Section
from fewview.report.text import METRICS, TextTable, result_table
from fewview.runs.run import Findings, Run

if TYPE_CHECKING:
    from fewview.sweeps.folder import Sweep


def presenter_of(task: str) -> "Presenter":
    own = task_spec(task).presenter
    return resolve_name(own)() if own else Presenter()


class Presenter:
    """Sections import matplotlib when they are asked for, since the terminal needs none."""

    def run_table(self, evaluation: Findings) -> TextTable:
        return result_table(evaluation)

    def run_answer(self, evaluation: Findings) -> str:
        rows = {(row["network"], row["policy"]): row for row in evaluation["results"]}
        network = "joint" if ("joint", "selector") in rows else "fixed"
        every = [row for row in rows.values() if row["policy"] == "all"]
        best = max(every, key=lambda row: (round(row["score"], 1), row["network"] == network))
        said = f"{METRICS[evaluation['metric']]} is {best['score']:.1f}% with all {best['views']:.3g} views"
        said += f" (on the {best['network']} network)" * (best["network"] != network)
        random, chosen = rows[network, "random"], rows.get((network, "selector"))
        if chosen:
            said += f", {chosen['score']:.1f}% with {chosen['views']:.3g} that the selector chooses,"
        said += f" and {random['score']:.1f}% with {random['views']:.3g} at random"
        return f"{said} ({evaluation['samples']:,} {evaluation['split']} samples, {network} network)."

    def sweep_tables(self, sweep: "Sweep") -> list[TextTable]:
        return sweep.tables()

    def sweep_answer(self, sweep: "Sweep") -> str:
        from fewview_tune.summary import VIEWS, as_text  # It imports pandas, which a run's summary can spare.

        results = sweep.results
        states = results.trials["status"]
        said = []
        for winner in results.winners:
            setting = ", ".join(
                f"{key}={as_text(value)}" for key, value in winner.setting.items() if key != VIEWS
            )
            said.append(
                f"{winner.score:.1f}% with {winner.views_used:.3g} views" + f" ({setting})" * bool(setting)
            )
        lead = "For the winners on validation, the" if set(results.keys) - {VIEWS} else "The"
        answer = f"{lead} test score is {'; '.join(said)}." if said else "No setting has finished yet."
        for state, word in (("pending", "still to run"), ("failed", "failed")):
            if count := int((states == state).sum()):
                answer += f" {count} of {len(states)} trials {word}."
        return answer

    def run_sections(self, run: Run, evaluation: Findings) -> list[Section]:
        from fewview.report import runs, studies

        return [
            runs.results(evaluation),
            studies.camera_section(run, evaluation),
            studies.adaptive_section(evaluation),
            studies.cost_section(evaluation),
            runs.matrices(evaluation),
        ]

    def sweep_sections(self, sweep: "Sweep") -> list[Section]:
        from fewview.report import sweeps

        return [sweeps.tables(sweep), sweeps.against_views(sweep), sweeps.against_keys(sweep)]
