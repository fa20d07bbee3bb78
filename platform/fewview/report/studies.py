"""A run's sections on adaptive stopping, the cameras to keep, and cost."""

from matplotlib.ticker import MaxNLocator

from fewview.report.blocks import Block, Charts, Picture, Section, Table, Text
from fewview.report.charts import chart
from fewview.report.text import camera_advice, camera_table, cost_note, cost_table, last_with, score_label
from fewview.runs.run import Findings, Run


def adaptive_section(evaluation: Findings) -> Section:
    title, metric = "Stopping when sure", score_label(evaluation["metric"])
    if not (found := last_with(evaluation, "adaptive")):
        return Section(title, [])
    network, adaptive = found
    rows = {row["policy"]: row for row in evaluation["results"] if row["network"] == network}
    chosen, every, stopping = rows["adaptive"], rows["all"], adaptive["stopping"]
    said = (
        f"With --views auto, prediction stops once the {network} network is more than "
        f"{100 * stopping['confidence']:g}% sure, or at {stopping['most_views']} views. That takes a mean of "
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
            axes.axhline(every[score], color="grey", linestyle="--", label="all views")
            mark = next(point for point in adaptive["curve"] if point["confidence"] == stopping["confidence"])
            axes.plot(mark[views], mark[score], "*", markersize=12, color="C3", label="chosen")
    return Section(title, [Text(said), Charts(pictures)])


def camera_section(run: Run, evaluation: Findings) -> Section:
    title = "Which cameras to keep"
    if not (found := last_with(evaluation, "cameras")):
        return Section(title, [])
    network, study = found
    names, half, unit = run.record.manifest.camera_names, study["half"], score_label(evaluation["metric"])
    pictures: list[Picture] = []
    with chart(
        pictures, "How often the selector takes each camera, on validation", "Camera", "Choices, %"
    ) as axes:
        cameras = sorted(study["ranking"])
        colours = ["C0" if camera in study["advised"] else "lightgrey" for camera in cameras]
        axes.bar(cameras, [study["use"][camera] for camera in cameras], color=colours)
        axes.xaxis.set_major_locator(MaxNLocator(20, integer=True))
        axes.margins(x=0.01)
    with chart(
        pictures, "The selector's score with the other cameras shut off", "Cameras kept", unit
    ) as axes:
        points = [(len(row["cameras"]), row["score"]) for row in study["kept"]]
        axes.plot(*zip(*points, strict=True), ".-", label="the most used")
        axes.plot(
            [half["cameras"]] * len(half["random_scores"]), half["random_scores"], "x", label="random halves"
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    reading = (
        f"On the {network} network, without retraining. Cameras are ranked by how often the selector takes "
        "them on validation. Scores are means over the kept cameras as the initial view, so shutting off "
        "poor ones can raise the score."
    )
    advice = [Text(line) for line in camera_advice(evaluation, names)]
    blocks: list[Block] = [*advice, Table(*camera_table(study, unit, names)), Charts(pictures), Text(reading)]
    return Section(title, blocks)


def cost_section(evaluation: Findings) -> Section:
    if "cost" not in evaluation:
        return Section("Cost", [])
    return Section("Cost", [Table(*cost_table(evaluation)), Text(cost_note(evaluation))])
