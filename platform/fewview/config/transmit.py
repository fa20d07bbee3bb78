"""The recipe keys of transmission."""

from typing import Any, Literal, Self, get_args

from pydantic import create_model

from fewview.config.keys import Keys, key

Method = Literal["entropy", "saliency", "random"]
Codec = Literal["raw", "jpeg"]
LinkName = Literal["3g", "lte", "wifi"]
LINKS: tuple[LinkName, ...] = get_args(LinkName)
SCALE = 4
"""A whole view's side over a small one's."""
CHOSEN = ("importance", "high_entropy", "drop_below", "whole_above", "enhance_above", "sure", "unsure")
"""The keys that are chosen on validation where they are null."""


class SuperresKeys(Keys):
    blocks: int = key(1, "network", "Residual-in-residual dense blocks; ESRGAN has 23.", ge=1, le=64)
    width: int = key(32, "network", "Channels of the generator; ESRGAN has 64.", ge=2, le=512)
    steps: int = key(1600, "task", "Training steps, each on `batch` crops.", ge=1)
    crop: int = key(16, "task", "The side of a training crop, in pixels of the small view.", ge=4)
    lr: float = key(4e-3, "task", "The generator's highest learning rate.", gt=0)
    pixel: Literal["l1", "l2"] = key("l2", "task", "The pixel loss.")
    pixel_share: float = key(0.7, "task", "The share of the steps with the pixel loss alone.", ge=0, lt=1)
    perceptual: float = key(0.0, "task", "The weight of the perceptual loss after those.", ge=0)
    adversarial: float = key(0.0, "task", "The weight of the adversarial loss after those.", ge=0)


class Link(Keys):
    alpha: float = key(..., "evaluation", "The radio's power for each Mbit/s, in mW.", ge=0)
    beta: float = key(..., "evaluation", "The radio's base power, in mW.", ge=0)
    uplink: float = key(..., "evaluation", "Each camera's data rate, in Mbit/s.", gt=0)
    round_trip_ms: float = key(..., "evaluation", "The time to the server and back.", ge=0)


_LINKS: Any = {
    "3g": (Link, Link(alpha=868.98, beta=817.88, uplink=1.1, round_trip_ms=200)),
    "lte": (Link, Link(alpha=438.39, beta=1288.04, uplink=5.85, round_trip_ms=70)),
    "wifi": (Link, Link(alpha=283.17, beta=132.86, uplink=18.88, round_trip_ms=20)),
}
# The class is made by a call, since `3g` cannot be written as a field's name.
Links = create_model("Links", __base__=Keys, __module__=__name__, **_LINKS)


class DeviceKeys(Keys):
    picojoules_per_flop: float = key(20.0, "evaluation", "A camera's energy for one operation.", ge=0)
    camera_gflops: float = key(20.0, "evaluation", "A camera's speed, in GFLOP/s.", gt=0)
    server_gflops: float = key(200.0, "evaluation", "The server's speed, in GFLOP/s.", gt=0)


def _percentile(sentence: str) -> Any:
    return key(None, "evaluation", f"{sentence}; null chooses on validation.", ge=0, le=100)


class TransmitKeys(Keys):
    whole: int = key(
        256,
        "network",
        "The side of a whole view. `baseline` sends half of it, and small is a quarter.",
        ge=32,
        le=4096,
        multiple_of=SCALE,
    )
    input: int = key(160, "network", "The side at which the classifier takes every view.", ge=32, le=1024)
    jpeg_share: float = key(0.25, "task", "The share of training views that pass through JPEG.", ge=0, le=1)
    superres: SuperresKeys = SuperresKeys()

    codec: Codec = key("raw", "evaluation", "How images are sent: `raw` RGB as in the paper, or `jpeg`.")
    quality: int = key(85, "evaluation", "JPEG quality.", ge=1, le=100)
    importance: Method | None = key(
        None, "evaluation", "`entropy`, `saliency`, or `random` as a control; null chooses on validation."
    )
    high_entropy: bool | None = key(
        None, "evaluation", "Whether high entropy means important; null chooses on validation."
    )
    tau: float = key(0.2, "evaluation", "A pixel of the saliency map counts above this.", ge=0, lt=1)
    drop_below: float | None = _percentile("T1: a view of less importance is not sent")
    whole_above: float | None = _percentile("T2: a view of more importance is sent whole")
    enhance_above: float | None = _percentile("T: a small view of more importance gets super-resolution")
    sure: float | None = key(
        None, "evaluation", "`selective` stops at this confidence; null chooses on validation.", ge=0, le=1
    )
    unsure: float | None = key(
        None,
        "evaluation",
        "After `views` small views, it asks for a whole one below this; null chooses on validation.",
        ge=0,
        le=1,
    )
    wholes: int = key(2, "evaluation", "The most whole views that `selective` asks for.", ge=0, le=64)
    tolerance: float = key(1.0, "evaluation", "Points of accuracy that may be lost against `full`.", ge=0)
    link: LinkName = key("3g", "evaluation", "The link on which energy is minimised and latency is given.")
    links: Links = Links()  # type: ignore[valid-type]
    device: DeviceKeys = DeviceKeys()

    @property
    def medium(self) -> int:
        return self.whole // 2

    @property
    def small(self) -> int:
        return self.whole // SCALE

    def at(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
