"""The sections of a `transmit` run, and of a sweep of its thresholds."""

from collections.abc import Sequence

from fewview.report.blocks import Block, Charts, Picture, Section, Table, Text
from fewview.report.charts import chart
from fewview.report.text import interval
from fewview.runs.run import Findings
from fewview.sweeps.folder import Sweep
from fewview.transmission.evaluation.tradeoffs import ResultRow, cheapest, frontier
from fewview.transmission.link.schemes import SCHEMES
from fewview.transmission.report.text import LINK_NAMES, scheme_table, swept_key, tolerance_table

ACCURACY = "Accuracy, %"
PAPERS_THRESHOLDS = {"drop_below": 40, "whole_above": 100}
METHODS = ("saliency", "entropy", "random")
READING = (
    "Every scheme uses one shared classifier, fine-tuned on views in all the forms that they send. "
    "Figures are for one sample and all cameras, with {codec} images. Bytes are counted from the messages. "
    "Energy and latency are modelled, not measured."
)


def _cost_labels(link: str) -> dict[str, str]:
    return {
        "joules": f"Modelled energy on {LINK_NAMES[link]}, J a sample",
        "latency_ms": f"Modelled latency on {LINK_NAMES[link]}, ms",
    }


def _trade_offs(rows: Sequence[ResultRow], tolerance: float, link: str) -> Charts:
    pictures: list[Picture] = []
    chosen = cheapest(rows, tolerance)
    caption = "Rings mark the best trade-offs on validation, and the star the cheapest within the tolerance."
    for cost, label in _cost_labels(link).items():
        with chart(pictures, caption, label, ACCURACY, (5, 4)) as axes:
            for number, scheme in enumerate(SCHEMES):
                if points := [(row[cost], row["score"]) for row in rows if row["policy"] == scheme]:
                    marker, size = "sDPo^x+"[number], 7 if len(points) == 1 else 4
                    style = {"ms": size, "color": f"C{number}", "label": scheme, "alpha": 0.8}
                    axes.plot(*zip(*points, strict=True), marker, **style)  # type: ignore[arg-type]
            best = [(row[cost], row["score"]) for row in frontier(rows, cost)]
            axes.plot(*zip(*best, strict=True), "o", ms=11, mfc="none", color="black", mew=0.8)
            axes.plot(chosen[cost], chosen["score"], "*", ms=13, color="black")
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
            axes.xaxis.get_major_locator().set_params(subs=(1, 3))  # type: ignore[call-arg]
    return Charts(pictures)


def schemes(evaluation: Findings) -> Section:
    found, rows = evaluation["transmission"], evaluation["results"]
    blocks: list[Block] = [Table(*scheme_table(rows, found["link"])), Text(READING.format_map(found))]
    lead = Text("The schemes above, with `enhanced` at each T1 and `selective` at each confidence:")
    charts = _trade_offs([*rows, *found["curves"]], found["tolerance"], found["link"])
    return Section("What each scheme costs", [*blocks, lead, charts])


def importance(evaluation: Findings) -> Section:
    rows = [
        [*"{importance} {views} {score:.1f} {random:.1f}".format_map(row).split(), interval(row, "gain")]
        for row in evaluation["transmission"]["importance"]
    ]
    header = ["Importance", "Small views kept", "Most important, %", "At random, %", "Gain (95% interval)"]
    return Section("Does importance beat chance?", [Table(header, rows)] if rows else [])


def superres(evaluation: Findings) -> Section:
    found = evaluation["transmission"]["superres"]
    rows = [
        [name, f"{found[f'{prefix}psnr']:.2f}", f"{found[f'{prefix}ms']:.2f}"]
        for name, prefix in (("bicubic", "bicubic_"), ("learned", ""))
    ]
    header = ["Enlarging 4×", "Mean PSNR, dB", "Time for a view where it was evaluated, ms"]
    return Section("Super-resolution", [Table(header, rows)])


def cheapest_settings(sweep: Sweep, rows: list[ResultRow]) -> Section:
    lead = Text("The cheapest of the paper's schemes for each loss of accuracy, chosen on validation:")
    charts = _trade_offs(rows, float(swept_key(sweep, "tolerance")), swept_key(sweep, "link"))
    reading = Text(READING.format(codec=swept_key(sweep, "codec")))
    return Section("Accuracy against cost", [lead, Table(*tolerance_table(sweep)), reading, charts])


def thresholds(sweep: Sweep, rows: list[ResultRow]) -> Section:
    """The paper's Figs. 2 to 4."""
    pictures: list[Picture] = []
    for scheme, key, name, cost in (
        ("lr", "enhance_above", "T: super-resolution above", "latency_ms"),
        ("hr", "drop_below", "T1: dropped below", "joules"),
        ("hr", "whole_above", "T2: whole above", "joules"),
    ):
        mine, held = [row for row in rows if row["policy"] == scheme], ""
        for other, wanted in PAPERS_THRESHOLDS.items():
            if mine and other != key and other in mine[0]["setting"]:
                _, nearest = min((abs(row["setting"][other] - wanted), row["setting"][other]) for row in mine)
                mine = [row for row in mine if row["setting"][other] == nearest]
                held = f" at {other}={nearest:g}"
        if len({row["setting"][key] for row in mine}) < 2:
            continue
        caption = f"{scheme}{held}: accuracy (solid) and cost (dashed) for each kind of importance."
        with chart(pictures, caption, f"{name} this percentile", ACCURACY, (5, 3.3)) as axes:
            costs = axes.twinx()
            costs.set_ylabel(_cost_labels(swept_key(sweep, "link"))[cost])
            for number, method in enumerate(METHODS):
                points = [
                    (row["setting"][key], row["score"], row[cost])
                    for row in mine
                    if row["setting"]["importance"] == method
                ]
                if points:
                    percentiles, scores, spent = zip(*sorted(points), strict=True)
                    axes.plot(percentiles, scores, "o-", ms=4, color=f"C{number}", label=method)
                    costs.plot(percentiles, spent, "--", lw=1, color=f"C{number}")
    return Section("Each threshold", [Charts(pictures)] if pictures else [])
