"""Which sections make up a run's or a sweep's chapter. A task may give others. Empty ones are left out."""

from dataclasses import dataclass

from fewview.report import runs, studies, sweeps
from fewview.report.blocks import Chapter, Section
from fewview.report.summary import Summary
from fewview.report.text import Evaluation, camera_advice
from fewview.runs.run import Run
from fewview.sweeps.folder import Sweep


@dataclass(frozen=True)
class Chapters:
    summary: Summary

    def of_run(self, run: Run) -> Chapter:
        evaluation = run.evaluation()
        closing = [runs.examples(run, evaluation), runs.curves(run, evaluation["metric"]), runs.recipe(run)]
        sections = [*self.run_sections(run, evaluation), *closing]
        advice = camera_advice(evaluation, run.record.manifest.camera_names)
        answer = " ".join([self.summary.run_answer(evaluation), *advice[:1]])
        return Chapter(f"Run {run.location.name}", answer, sections)

    def run_sections(self, run: Run, evaluation: Evaluation) -> list[Section]:
        return [
            runs.results(evaluation),
            studies.camera_section(run, evaluation),
            studies.adaptive_section(evaluation),
            studies.cost_section(evaluation),
            runs.matrices(evaluation),
        ]

    def of_sweep(self, sweep: Sweep) -> Chapter:
        title = f"Sweep {sweep.manifest.name} on {sweep.store_name}"
        sections = [*self.sweep_sections(sweep), sweeps.failures(sweep)]
        return Chapter(title, self.summary.sweep_answer(sweep), sections)

    def sweep_sections(self, sweep: Sweep) -> list[Section]:
        return [sweeps.tables(sweep), sweeps.against_views(sweep), sweeps.against_keys(sweep)]
