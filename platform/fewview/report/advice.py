"""The camera advice, as sentences and as a table."""

from fewview.report.text import TextTable, counted, interval, loss_in_words, score_label
from fewview.runs.cameras import listed_cameras
from fewview.runs.run import Findings

SHOWN_CAMERAS = 24
"""About how many camera names the sets that are as good may take in a sentence."""


def camera_advice(evaluation: Findings, names: list[str]) -> list[str]:
    advice = evaluation.get("advice", {})
    if "sizes" not in advice:
        outdated = any("cameras" in network for network in evaluation["networks"].values())
        return [
            "This run's camera advice is of an earlier version. `fewview evaluate` gives it anew."
        ] * outdated
    sizes, cameras = advice["sizes"], advice["cameras"]
    count, allowed = len(sizes[-1]["cameras"]), counted(advice["allowed_loss"], "point")
    samples = counted(advice["samples"], "validation sample")
    if advice["independent_samples"] < advice["samples"]:
        samples += f" (neighbouring frames are alike, so they count as {advice['independent_samples']:,})"
    if count == 1:
        return []
    if not advice["certain"]:
        return [
            f"Validation cannot tell which cameras can go, so keep all {count}: {samples} cannot show "
            f"whether a smaller set loses more than {allowed}.",
            *_more_samples(advice),
        ]
    if len(cameras) == count:
        row = min(sizes[:-1], key=lambda row: row["loss"])
        return [
            f"Keep all {count} cameras: on {samples}, every smaller set loses more than {allowed}.",
            f"With {len(row['cameras'])} cameras, the loss is {interval(row, 'loss', sign='')} points.",
        ]
    row = next(row for row in sizes if row["cameras"] == cameras)
    said = [
        f"Keep {len(cameras)} of the {count} cameras: {listed_cameras(cameras, names)}.",
        f"Against the whole rig, using all of those {loss_in_words(row, 90)} on {samples}, allowing for the "
        "search.",
    ]
    if evaluation["split"] != "validation":
        said.append(
            f"On the scored samples they give {row['score']:.1f}%, against {sizes[-1]['score']:.1f}%."
        )
    if as_good := advice["as_good"]:
        count = max(SHOWN_CAMERAS // max(len(cameras), 4), 1)
        shown = "; ".join(listed_cameras(each, names) for each in as_good[:count])
        said.append(f"Other sets that are as good: {shown}{'; and more' * (len(as_good) > count)}.")
    return said + _more_samples(advice)


def _more_samples(advice: Findings) -> list[str]:
    needed, fewer = advice["samples_needed"], advice["may_be_enough"]
    if not needed:
        return []
    lead = f"{counted(fewer, 'camera')} may be enough, and about" if fewer else "About"
    return [f"{lead} {needed:,} validation samples would tell."]


def camera_table(evaluation: Findings, names: list[str]) -> TextTable:
    metric, advice = score_label(evaluation["metric"]), evaluation["advice"]
    header = ["Keep", "Search", f"Validation {metric}", "Points lost there (90% interval)"]
    header += [f"{evaluation['split'].capitalize()} {metric}", "Random sets", "Best set"]
    rows = [
        [
            f"{len(row['cameras'])}"
            + " (advised)" * (advice["certain"] and row["cameras"] == advice["cameras"]),
            "exhaustive" if row["exhaustive"] else "greedy",
            f"{row['validation']:.1f}",
            interval(row, "loss", sign="") if "loss" in row else "",
            f"{row['score']:.1f}",
            f"{row['random']:.1f}",
            listed_cameras(row["cameras"], names),
        ]
        for row in advice["sizes"]
    ]
    return header, rows
