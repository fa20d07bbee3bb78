"""What a run or a sweep found, as the terminal and the report both give it. A task may say it otherwise."""

from typing import TYPE_CHECKING

from fewview.report.text import METRICS, Evaluation, TextTable, result_table

if TYPE_CHECKING:
    from fewview.sweeps.folder import Sweep


class Summary:
    def run_table(self, evaluation: Evaluation) -> TextTable:
        return result_table(evaluation)

    def run_answer(self, evaluation: Evaluation) -> str:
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
        from fewview_tune.summary import VIEWS, as_text  # it brings pandas, which a run's summary can spare

        results = sweep.results
        states = results.trials["status"]
        policies = {each.objective["policy"] for each in results.outcomes.values() if each.objective}
        said = []
        for winner in results.winners:
            setting = ", ".join(
                f"{key}={as_text(value)}" for key, value in winner.setting.items() if key != VIEWS
            )
            views = "all" if policies == {"all"} else winner.views
            said.append(f"{winner.score:.1f}% with {views} views" + f" ({setting})" * bool(setting))
        lead = "For the winners on validation, the" if set(results.keys) - {VIEWS} else "The"
        answer = f"{lead} test score is {'; '.join(said)}." if said else "No setting has finished yet."
        for state, word in (("pending", "still to run"), ("failed", "failed")):
            if count := int((states == state).sum()):
                answer += f" {count} of {len(states)} trials {word}."
        return answer
