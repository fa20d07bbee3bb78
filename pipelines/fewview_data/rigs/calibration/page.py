"""The self-contained page on which a user clicks floor points."""

import base64
from typing import Any

import jinja2
import numpy as np

from fewview_data.files.source import Source
from fewview_data.rigs.calibration.review import CameraReview
from fewview_data.rigs.rig_file import RigFile
from fewview_data.sources.photos import photo_size, stored_photo
from fewview_render.codec import decode_image, encode_jpeg

PLAN_FILES = [f"{stem}.{suffix}" for stem in ("plan", "floorplan") for suffix in ("png", "jpg", "jpeg")]
PLAN_SIDE = 4000


def calibration_page(
    source: Source, rig_file: RigFile, reviews: list[CameraReview], plan: Source | None
) -> str:
    """`plan` is the source of one picture; without it, the site's own is looked for."""
    holder, path = (
        (plan, next(iter(plan.files)))
        if plan
        else (source, next(filter(None, map(source.find, PLAN_FILES)), None))
    )
    site = {
        "rig": rig_file.model_dump(exclude_defaults=True, exclude={"cameras"}),
        "plan": _embedded(_plan_picture(holder, path)) if path else None,
        "cameras": [
            {
                "name": review.name,
                "entry": entry.model_dump(exclude_none=True)
                if (entry := rig_file.cameras.get(review.name))
                else None,
                "picture": _embedded(review.picture),
                "review": review.summary(),
            }
            for review in reviews
        ],
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    return templates.get_template("page.html").render(title=source.root.name, site=site)


def _plan_picture(source: Source, path: str) -> np.ndarray:
    content = source.read(path)
    height, width = photo_size(content, source.describe(path))
    scale = min(1, PLAN_SIDE / max(height, width))
    return decode_image(stored_photo(content, path, (round(height * scale), round(width * scale))))


def _embedded(picture: np.ndarray) -> dict[str, Any]:
    address = f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(picture)).decode()}"
    return {"address": address, "height": picture.shape[0], "width": picture.shape[1]}
