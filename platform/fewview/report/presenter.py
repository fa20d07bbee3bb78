"""How a task's results are shown, in the terminal and in the report."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from fewview.config.tasks import task_spec
from fewview.report.advice import camera_advice
from fewview.report.answer import headline, sample_notes, views_to_compute
from fewview.report.blocks import Section
from fewview.report.text import TextTable, result_table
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
        return headline(evaluation)

    def run_summary(self, evaluation: Findings, names: list[str]) -> list[str]:
        """The paragraphs that open the report, and close the command's output. `names` are the cameras'."""
        answer = " ".join([self.run_answer(evaluation), *sample_notes(evaluation)])
        advice = " ".join(camera_advice(evaluation, names))
        return [answer, *filter(None, [advice]), *views_to_compute(evaluation)]

    def sweep_tables(self, sweep: "Sweep") -> list[TextTable]:
        return sweep.tables()

    def sweep_answer(self, sweep: "Sweep") -> str:
        from fewview_tune.summary import VIEWS, as_text  # It imports pandas, which a run's summary can spare.

        results = sweep.results
        states = results.trials["status"]
        said = []
        for winner in results.winners:
            setting = ", ".join(
                f"{key}={sweep.shown(key, as_text(value))}"
                for key, value in winner.setting.items()
                if key != VIEWS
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

        names = run.record.manifest.camera_names
        return [
            runs.results(evaluation),
            studies.camera_section(evaluation, names),
            studies.adaptive_section(evaluation),
            studies.cost_section(evaluation),
            runs.matrices(evaluation, names),
            studies.use_section(evaluation, names),
        ]

    def sweep_sections(self, sweep: "Sweep") -> list[Section]:
        from fewview.report import sweeps

        return [sweeps.tables(sweep), sweeps.against_views(sweep), sweeps.against_keys(sweep)]
