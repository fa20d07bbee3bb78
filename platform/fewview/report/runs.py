"""The sections of a run's chapter."""

from matplotlib.ticker import MaxNLocator

from fewview.config.common import PARTS
from fewview.config.keys import flattened
from fewview.report.blocks import Block, Charts, Picture, Section, Strip, Table, Text, data_address
from fewview.report.charts import chart, draw_matrix
from fewview.report.text import result_table, score_label
from fewview.runs.run import Findings, Run
from fewview.runs.shipped import shipped_row
from fewview_base.errors import InputError
from fewview_base.typed_files import parse_yaml


def results(evaluation: Findings) -> Section:
    reading = (
        "The fixed network was trained before the selector, and the joint network together with it. Scores "
        "are means over every initial view, and intervals are paired over samples. Oracles read the labels: "
        "they are limits, which no system can use."
    )
    return Section("Results", [Table(*result_table(evaluation)), Text(reading)])


def matrices(evaluation: Findings, names: list[str]) -> Section:
    pictures: list[Picture] = []
    for network, found in evaluation["networks"].items():
        for key, caption, unit, colours in (
            ("pairs", "the score of each pair of cameras", score_label(evaluation["metric"]), "viridis"),
            ("policy", "the selector's second camera", "Samples, %", "Blues"),
        ):
            if key in found:
                title = f"{network.capitalize()} network: {caption}"
                with chart(pictures, title, "Second camera", "First camera", (4.8, 3.9)) as axes:
                    draw_matrix(axes, found[key], names, unit, colours)
    return Section("Which cameras go together", [Charts(pictures)] if pictures else [])


def examples(run: Run, evaluation: Findings) -> Section:
    def address(name: str | None) -> str:
        if name and ".." in name:  # A run that somebody sent must not put other files on the page.
            raise InputError(f"{run.location}: its results name a picture outside the run")
        return data_address((run.location / name).read_bytes(), "image/jpeg") if name else ""

    network, names = (
        shipped_row(evaluation["results"]).get("network", "fixed"),
        run.record.manifest.camera_names,
    )
    found = evaluation["networks"][network]
    blocks: list[Block] = []
    for example in found["examples"]:
        order = {camera: str(place) for place, camera in enumerate(example["cameras"], 1)}
        views = [
            Picture(address(name), f"camera {names[camera]}", order.get(camera, ""))
            for camera, name in enumerate(example["views"])
        ]
        panels = [Picture(address(name), title) for title, name in example["panels"].items()]
        blocks.append(Strip(f"{example['sample']}: {example['caption']}", views, panels))
    lead = Text(f"Evenly spaced samples, on the {network} network. The chosen views are numbered in order.")
    return Section("Examples", [lead, *blocks] if blocks else [])


def curves(run: Run, metric: str) -> Section:
    pictures: list[Picture] = []
    histories = {stage: run.history(stage) for stage in PARTS}
    for key, caption, unit in (
        (
            "validation",
            "Validation: all views for the task and its head, then the selector's",
            score_label(metric),
        ),
        ("task_loss", "The task network's loss", "Mean loss"),
        ("reward", "Reward while exploring", "Mean reward of an episode"),
        ("regret", "The best camera's reward less that of the selector's choice", "Mean regret"),
        ("informative", "Training states in which the choice changes the reward", "Share of states"),
    ):
        lines = {
            stage: points
            for stage, history in histories.items()
            if (points := [(row["epoch"], row[key]) for row in history if key in row])
        }
        if lines:
            with chart(pictures, caption, "Epoch of the stage", unit, (4.8, 2.6)) as axes:
                for stage, points in lines.items():
                    axes.plot(*zip(*points, strict=True), ".-", label=stage, color=f"C{PARTS.index(stage)}")
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return Section("Training", [Charts(pictures)] if pictures else [])


def recipe(run: Run) -> Section:
    record = run.record
    rows = [["store", record.data], ["fingerprint", record.fingerprint], *map(list, record.versions.items())]
    rows += [[key, str(value)] for key, value in flattened(parse_yaml(run.recipe.to_yaml(), "recipe"))]
    return Section("Recipe and versions", [Table(["Key", "Value"], rows)], folded=True)
