"""Training views as the server will receive them: whole, halved or small, some of them through JPEG."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fewview.config.transmit import TransmitKeys
from fewview.tasks.classify.inputs import ClassInputs
from fewview.tasks.inputs import Arrays
from fewview.transmission.link.images import sized, whole_view
from fewview_render.codec import decode_image, encode_jpeg

FORMS = {"whole": 0.3, "medium": 0.15, "small": 0.35, "enhanced": 0.2}
"""What the server can hold of a view, and the share of each in training. `enhanced` is sent small."""
QUALITIES = (50, 96)


def side_of(form: str, keys: TransmitKeys) -> int:
    return {"whole": keys.whole, "medium": keys.medium}.get(form, keys.small)


@dataclass(frozen=True)
class ReceivedInputs(ClassInputs):
    transmit: TransmitKeys
    augment: bool
    form: str | None = None
    """By default a random one in training, and whole otherwise."""

    def view(
        self, image: np.ndarray, camera: int, rng: np.random.Generator | None = None, annotation: Any = None
    ) -> Arrays:
        keys = self.transmit
        image = super().view(image, camera, rng if self.augment else None)["images"]
        whole = whole_view(image, keys.whole)
        if rng is None:
            return {"images": sized(sized(whole, side_of(self.form or "whole", keys)), keys.input)}
        form = self.form or str(rng.choice(list(FORMS), p=list(FORMS.values())))
        sent = sized(whole, side_of(form, keys))
        if rng.random() < keys.jpeg_share:
            sent = decode_image(encode_jpeg(sent, int(rng.integers(*QUALITIES))))
        return {
            "images": sized(sent, keys.input),
            "small": sized(sent, keys.small),
            "enhance": np.array(form == "enhanced"),
            "labels": np.array(annotation, np.int64),
        }
