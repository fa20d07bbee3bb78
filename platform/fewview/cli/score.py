"""`fewview score`: detection scores from two text files."""

import math
from pathlib import Path
from typing import Annotated

import typer

from fewview.cli.app import Json, app, print_json
from fewview_base.errors import InputError


@app.command()
def score(
    truth: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="Rows of `frame x y`.")],
    detections: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The same, as detected.")],
    radius: Annotated[
        float | None,
        typer.Option(help="A match is nearer than this, in the files' units. By default 20 units of 2.5 cm."),
    ] = None,
    frames: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="FIRST LAST", help="Needed where the truth goes on beyond the detections."),
    ] = None,
    json: Json = False,
) -> None:
    """MODA, MODP, precision and recall, from the field's text files."""
    from fewview_data.rigs.field_text import FIELD_RADIUS, check_field_units, common_frames, read_positions
    from fewview_data.rigs.scores import count_frames

    if radius is not None and not 0 < radius < math.inf:
        raise InputError(f"--radius must be a number above 0, not {radius}")
    people, found = (read_positions(path.read_bytes(), str(path)) for path in (truth, detections))
    if not people:
        raise InputError(f"{truth}: nobody is in it, so MODA is not defined")
    first, last = frames or common_frames(people, found, str(detections))
    outside = sum(not first <= frame <= last for frame in people)
    if outside == len(people):
        raise InputError(f"{truth}: nobody in frames {first} to {last}, so MODA is not defined")
    if radius is None:
        check_field_units(people, found, str(truth), str(detections))

    counts = count_frames(people, found, first, last, radius or FIELD_RADIUS)
    scores = {name: getattr(counts, name) for name in ("moda", "modp", "precision", "recall")}
    tallies = {name: int(getattr(counts, name)) for name in ("tp", "fp", "fn")}
    if json:
        print_json({**scores, **tallies, "frames": [first, last], "truth_frames_outside": outside})
        return
    print(f"Frames {first} to {last}; {outside} truth frames lie outside that range.")
    print("MODA {moda:.3f}  MODP {modp:.3f}  precision {precision:.3f}  recall {recall:.3f}".format(**scores))
    print("TP {tp}  FP {fp}  FN {fn}".format(**tallies))
