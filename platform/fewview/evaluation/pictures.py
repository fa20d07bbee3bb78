"""The pictures that an evaluation keeps for the report."""

import cv2
import numpy as np

from fewview_data.files.location import Location
from fewview_render.codec import encode_jpeg

LONGEST_SIDE = 640


def evenly_spaced(count: int, among: int) -> list[int]:
    return list(np.unique(np.linspace(0, among - 1, count).round().astype(int)).tolist())


def save_picture(folder: Location, stem: str, picture: np.ndarray) -> str:
    """Gives its name within the folder."""
    if (scale := LONGEST_SIDE / max(picture.shape[:2])) < 1:
        picture = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    name = f"examples/{stem}.jpg"
    (folder / name).write_bytes(encode_jpeg(picture, 90), durable=False)
    return name
