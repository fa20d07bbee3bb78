"""`fewview inspect`"""

from typing import Annotated, Any

import typer

from fewview.cli.app import Json, app, print_json
from fewview_base.errors import InputError, WorkError
from fewview_data.files.names import printable

_REPEATED = "validation or test samples have the same content as one in an earlier split"


@app.command()
def inspect(
    store: Annotated[str, typer.Argument(metavar="STORE")],
    picture: Annotated[
        str | None, typer.Option(metavar="FILE.png", help="Draw a contact sheet, or a rig's calibration.")
    ] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Read every shard through its checksums.")] = False,
    json: Json = False,
) -> None:
    """Show a store's counts, cameras and problems."""
    from fewview_data import inspection
    from fewview_data.files.location import Location
    from fewview_data.store import Store
    from fewview_render.codec import encode_image

    if picture and not picture.lower().endswith(".png"):
        raise InputError(f"--picture {picture}: the name must end in .png")
    opened = Store.open(store, unfinished=True)
    summary = inspection.summary(opened, verify)
    if picture:
        if not len(opened):
            raise InputError(f"{store} has no samples to draw")
        Location.of(picture).write_bytes(encode_image(inspection.picture(opened)))
    if json:
        print_json(summary)
    else:
        for heading, text in _lines(summary):
            print(f"{heading:<14}{printable(text)}")
    if damaged := summary["damaged"]:
        raise WorkError(
            f"{len(damaged):,} shards are missing or damaged. Delete them and fill the store again: "
            "only their samples are redone."
        )


def _lines(summary: dict[str, Any]) -> list[tuple[str, str]]:
    def counted(counts: dict[str, int]) -> str:
        return ", ".join(f"{name} {count:,}" for name, count in counts.items())

    height, width = summary["size"]
    names = " ".join(summary["camera_names"]) if summary["ordered"] else "at most, unordered"
    carved = summary["validation"] and "validation" not in summary["splits"]
    lines = [
        ("samples", f"{summary['samples']:,} {summary['kind']}"),
        ("cameras", f"{summary['cameras']} ({names})"),
        ("images", f"{height} high, {width} wide" + (", with depth maps" if summary["depth"] else "")),
        ("levels", "{:g} is black and {:g} is white".format(*summary["levels"]) if summary["levels"] else ""),
        ("splits", counted(summary["splits"])),
        ("validation", f"{summary['validation']:,} held out of train" if carved else ""),
        ("repeated", f"{summary['repeated']:,} {_REPEATED}" if summary["repeated"] else ""),
        ("classes", counted(summary["classes"])),
        ("people", f"{summary['people']:,}" if summary.get("people") else ""),
        ("labels", f"model-labelled, by {summary['label_model']}" if summary["label_model"] else ""),
    ]
    errors = summary.get("reprojection_px") or {}
    lines += [("foot error", f"{name}: {px:.1f} px") for name, px in errors.items() if px is not None]
    lines += [("problem", problem) for problem in summary["problems"]]
    lines += [("for training", problem) for problem in summary["split_problems"]]
    lines += [("damaged", shard) for shard in summary["damaged"]]
    lines += [("failed", f"{failure['path']}: {failure['reason']}") for failure in summary["failed"]]
    return [(heading, text) for heading, text in lines if text]
