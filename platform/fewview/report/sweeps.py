"""The sections of a sweep's chapter, and the chapter that joins sweeps on different stores."""

from collections.abc import Sequence

import pandas as pd

from fewview.report.blocks import Block, Chapter, Charts, Picture, Section, Table, Text
from fewview.report.charts import chart
from fewview.report.text import score_label
from fewview.sweeps.folder import Sweep, join_sweeps
from fewview_tune.summary import VIEWS

LOG_RANGE = 50  # A key whose values span this factor is drawn on a logarithmic axis.


def tables(sweep: Sweep, folded: bool = False) -> Section:
    blocks: list[Block] = [Table(*table) for table in sweep.tables()]
    return Section("Results", blocks + [Text(note) for note in sweep.notes], folded)


def against_views(sweep: Sweep) -> Section:
    """The paper's Fig. 9, for each view count's winning setting."""
    results, pictures = sweep.results, list[Picture]()
    if VIEWS in results.keys and results.winners:
        rows = results.policies[results.policies["setting"].isin(results.summary.query("winner")["setting"])]
        for network, of_network in rows.groupby("network", sort=False):
            caption = f"{str(network).capitalize()} network, on test. Dotted lines are oracles."
            with chart(pictures, caption, "Views used", score_label(sweep.manifest.metric), (6, 4)) as axes:
                for policy, line in of_network.sort_values(VIEWS).groupby("policy", sort=False):
                    style = "--" if policy == "all" else ":" if "oracle" in str(policy) else "o-"
                    axes.errorbar(
                        line[VIEWS], line["score"], line["deviation"].fillna(0), fmt=style, label=policy
                    )
                axes.set_xticks(rows[VIEWS].unique())
    return Section("Score against view count", [Charts(pictures)] if pictures else [])


def against_keys(sweep: Sweep) -> Section:
    summary = sweep.with_camera_names(sweep.results.summary.dropna(subset="score"))
    pictures: list[Picture] = []
    for key in sweep.results.keys:
        if key == VIEWS or summary.empty:
            continue
        numeric = pd.api.types.is_numeric_dtype(summary[key]) and summary[key].dtype != bool
        values = summary[key] if numeric else summary[key].astype(str)
        caption = f"Each setting's score against {key}, with its deviation over seeds"
        with chart(pictures, caption, key, score_label(sweep.manifest.metric)) as axes:
            axes.errorbar(values, summary["score"], summary["deviation"].fillna(0), fmt="o", label="test")
            axes.plot(values, summary["validation"], "x", label="validation")
            axes.margins(x=0.12)
            for label in [] if numeric else axes.get_xticklabels():
                label.set(rotation=25, ha="right", rotation_mode="anchor")
            if numeric and 0 < values.min() < values.max() / LOG_RANGE:
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
    return Section("Score against each key", [Charts(pictures)] if pictures else [])


def failures(sweep: Sweep) -> Section:
    failed = sweep.results.trials.query("status == 'failed'")[[*sweep.results.keys, "seed", "error"]]
    return Section(
        "Failed trials", [] if failed.empty else [Table.of(sweep.with_camera_names(failed).astype(str))]
    )


def joined_chapters(sweeps: Sequence[Sweep]) -> list[Chapter]:
    """One table for each sweep that was run on several stores."""
    by_name: dict[str, list[Sweep]] = {}
    for sweep in sweeps:
        by_name.setdefault(sweep.manifest.name, []).append(sweep)
    return [
        Chapter(
            f"Sweep {name} on each store", [], [Section("Test scores, %", [Table.of(join_sweeps(alike))])]
        )
        for name, alike in by_name.items()
        if len(alike) > 1
    ]
