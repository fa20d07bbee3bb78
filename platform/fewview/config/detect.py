"""The recipe keys of detection. The defaults are those of the recipe `detect`."""

from typing import Literal

from fewview.config.keys import Keys, key


class DetectKeys(Keys):
    network: Literal["columns", "mvdet", "mvdetr"] = key("columns", "network", "Ours, or one of the paper's.")
    cell: float = key(0.15, "network", "The side of a ground heat map's cell, in metres.", ge=0.025, le=1)
    person_px: int | None = key(
        64, "network", "Shrink the views until a typical person is this tall; null keeps their size.", ge=16
    )

    sigma: float = key(0.18, "task", "The spread of a person on the heat map, in metres.", gt=0)
    view_loss: float = key(1.0, "task", "The weight of each view's own loss, where there are boxes.", ge=0)
    freeze_stem: bool = key(True, "task", "Leave the backbone up to stride 4 as it was pretrained.")
    flip: bool = key(True, "task", "Mirror half of the training views.")
    zoom: float = key(0.2, "task", "Scale training views by up to this share, either way.", ge=0, lt=1)
    shift: float = key(0.1, "task", "Move training views by up to this share of their size.", ge=0, lt=1)
    tint: float = key(0.2, "task", "Change the training views' brightness by up to this share.", ge=0, lt=1)
    crowding: float = key(0.8, "task", "The share of frames given another frame's people too.", ge=0, le=1)

    reward_threshold: float = key(0.3, "selector", "The threshold of the MODA that is rewarded.", gt=0, lt=1)

    threshold: float | None = key(
        None, "evaluation", "The least score of a detection; null chooses it on validation.", gt=0, lt=1
    )
    suppression: float = key(0.35, "evaluation", "Of two detections this near, in metres, one goes.", ge=0)
