"""A run's sections on adaptive stopping, the cameras to keep, and cost."""

import numpy as np
from matplotlib.ticker import FixedLocator, MaxNLocator

from fewview.report.advice import camera_advice, camera_table
from fewview.report.blocks import Block, Charts, Picture, Section, Table, Text
from fewview.report.charts import chart, name_cameras
from fewview.report.text import cost_note, cost_table, score_label
from fewview.runs.run import Findings
from fewview.runs.shipped import best_row


def adaptive_section(evaluation: Findings) -> Section:
    title, metric = "Stopping when sure", score_label(evaluation["metric"])
    if not (network := best_row(evaluation["results"], ["adaptive"]).get("network")):
        return Section(title, [])
    adaptive = evaluation["networks"][network]["adaptive"]
    rows = {row["policy"]: row for row in evaluation["results"] if row["network"] == network}
    chosen, every, stopping = rows["adaptive"], rows["all"], adaptive["stopping"]
    sure = f"{100 * stopping['confidence']:g}% sure"
    sure += " that no further camera would mend an error" * adaptive.get("on_gain", False)
    said = (
        f"With --views auto, prediction stops once the {network} network is more than "
        f"{sure}, or at {stopping['most_views']} views. That takes a mean of "
        f"{chosen['views']:.2f} views and scores {chosen['score']:.1f}%, against {every['score']:.1f}% with "
        f"all {every['views']:.3g}. It was chosen on validation to lose at most {adaptive['loss']:g} points, "
        f"and scored {chosen['validation']:.1f}% against {every['validation']:.1f}% there."
    )
    pictures: list[Picture] = []
    for split, views, score in (
        (evaluation["split"], "views", "score"),
        ("validation", "validation_views", "validation"),
    )[: 1 + (evaluation["split"] != "validation")]:
        caption = f"{split.capitalize()} samples: each point is one confidence to stop at"
        with chart(pictures, caption, "Mean views", metric) as axes:
            points = [(point[views], point[score]) for point in adaptive["curve"]]
            axes.plot(*zip(*points, strict=True), ".-", label="adaptive")
            if fixed := adaptive.get("fixed", [])[: stopping["most_views"]]:
                counts, scores = ([point[name] for point in fixed] for name in ("views", score))
                axes.plot(counts, scores, "s:", color="C1", label="a fixed number")
            axes.axhline(every[score], color="grey", linestyle="--", label="all views")
            mark = next(point for point in adaptive["curve"] if point["confidence"] == stopping["confidence"])
            axes.plot(mark[views], mark[score], "*", markersize=12, color="C3", label="chosen")
    return Section(title, [Text(said), Charts(pictures)])


def camera_section(evaluation: Findings, names: list[str]) -> Section:
    title, advice = "Which cameras to keep", evaluation.get("advice", {})
    if len(sizes := advice.get("sizes", [])) < 2:
        return Section(title, [])
    pictures: list[Picture] = []
    counts = [len(row["cameras"]) for row in sizes]
    caption = "What the best set of each size loses on validation, with its 90% interval"
    with chart(pictures, caption, "Cameras kept", "Points lost to the whole rig") as axes:
        losses, highs = ([row[key] for row in sizes[:-1]] for key in ("loss", "loss_high"))
        axes.errorbar(
            counts[:-1], losses, np.subtract(highs, losses), fmt="o", capsize=3, label="cross-validated"
        )
        axes.axhline(advice["allowed_loss"], color="grey", linestyle="--", label="allowed")
        axes.set_yscale("symlog", linthresh=2 * advice["allowed_loss"] + 2)
        axes.yaxis.set_major_locator(FixedLocator([-50, -20, -10, -5, -2, 0, 2, 5, 10, 20, 50, 100]))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    caption = "Those sets on the scored samples, using every camera that is kept"
    with chart(pictures, caption, "Cameras kept", score_label(evaluation["metric"])) as axes:
        axes.plot(counts, [row["score"] for row in sizes], ".-", label="best on validation")
        axes.plot(counts, [row["random"] for row in sizes], "x", label="random sets")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    reading = (
        f"This is the {advice['network']} network, without retraining. The points lost are cross-validated: "
        "the search is made again without each fifth of the samples, and its set is scored on that fifth. So "
        "they are often more than the validation scores suggest."
    )
    blocks: list[Block] = [
        Text(" ".join(camera_advice(evaluation, names))),
        Table(*camera_table(evaluation, names)),
    ]
    return Section(title, [*blocks, Charts(pictures), Text(reading)])


def use_section(evaluation: Findings, names: list[str]) -> Section:
    title = "Which cameras the selector takes"
    if not (use := next((each["use"] for each in evaluation["networks"].values() if "use" in each), None)):
        return Section(title, [])
    pictures: list[Picture] = []
    with chart(pictures, "The selector's choices on validation", "Camera", "Choices, %") as axes:
        axes.bar(range(len(names)), use["shares"])
        name_cameras(axes.xaxis, names)
    said = (
        f"With only its {len(use['half'])} most used cameras, the selector scores {use['score']:.1f}%, and "
        f"with as many at random {use['random']:.1f}%. How often a camera is taken does not tell whether it "
        "is needed."
    )
    return Section(title, [Charts(pictures), Text(said)])


def cost_section(evaluation: Findings) -> Section:
    if "cost" not in evaluation:
        return Section("Cost", [])
    return Section("Cost", [Table(*cost_table(evaluation)), Text(cost_note(evaluation))])
