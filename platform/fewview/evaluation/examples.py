"""The drawn examples that an evaluation keeps for the report."""

from collections.abc import Sequence

import cv2
import numpy as np

from fewview.runs.run import Findings
from fewview.tasks.base import Drawing
from fewview_data.files.location import Location
from fewview_data.store import Store
from fewview_render.codec import decode_image, encode_jpeg

LONGEST_SIDE = 640


def save_example(
    folder: Location, stem: str, sample: str, cameras: Sequence[int], drawing: Drawing
) -> Findings:
    """Write the drawing's pictures, and give its entry in `results.json`."""

    def saved(number: int, picture: np.ndarray | None) -> str | None:
        if picture is None:
            return None
        if (scale := LONGEST_SIDE / max(picture.shape[:2])) < 1:
            picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        name = f"examples/{stem}-{number}.jpg"
        (folder / name).write_bytes(encode_jpeg(picture, 90), durable=False)
        return name

    names = [saved(*each) for each in enumerate([*drawing.views, *drawing.panels.values()])]
    views, panels = names[: len(drawing.views)], names[len(drawing.views) :]
    described = {"sample": sample, "caption": drawing.caption, "cameras": list(cameras)}
    return described | {"views": views, "panels": dict(zip(drawing.panels, panels, strict=True))}


def images_of(store: Store, row: int) -> list[np.ndarray | None]:
    """Every camera's image of a sample, or None where it has none."""
    cameras = range(store.manifest.camera_count)
    return [decode_image(file) if file else None for file in store.encoded([row] * len(cameras), cameras)]
