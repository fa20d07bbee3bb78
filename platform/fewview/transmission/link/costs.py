"""The model of energy and latency. Bytes and FLOPs are counted; what they cost is the recipe's to say."""

from dataclasses import dataclass

from fewview.config.transmit import LINKS, LinkName, TransmitKeys

JPEG_FLOPS = 8
"""For each value: colour conversion, a fast DCT and quantising."""
RATED_OPERATIONS = 2
"""Data sheets, and so the keys of `transmit.device`, rate a multiply-add as two operations."""


@dataclass(frozen=True)
class Usage:
    """Means for one sample. Cameras work at the same time, each on a link of its own."""

    bytes: float
    camera_flops: float
    server_flops: float
    awaited_bytes: float
    """The longest message of each round, and the requests."""
    awaited_flops: float
    """The busiest camera's, in each round."""
    crossings: float
    """How often the answer waits for something to cross the link, one way."""


def packing_flops(side: int, keys: TransmitKeys) -> float:
    """What it takes a camera to shrink a view to this side, and to compress it."""
    return 1.5 * keys.whole**2 * (0 < side < keys.whole) + 3 * side**2 * JPEG_FLOPS * (keys.codec == "jpeg")


def sending_seconds(size: float, keys: TransmitKeys, link: LinkName) -> float:
    return float(8 * size / (1e6 * getattr(keys.links, link).uplink))


def radio_joules(size: float, keys: TransmitKeys, link: LinkName) -> float:
    """For `size` bytes: a power of α · rate + β, for the time of sending."""
    model = getattr(keys.links, link)
    return float((model.alpha * model.uplink + model.beta) / 1e3 * sending_seconds(size, keys, link))


def costs_of(usage: Usage, keys: TransmitKeys) -> dict[str, float]:
    """Energy is that of all cameras together (the paper's Eq. 4 and 5). `joules` is on the recipe's link."""
    device = keys.device
    computing = RATED_OPERATIONS * usage.camera_flops * device.picojoules_per_flop / 1e12
    joules = {f"joules_{link}": radio_joules(usage.bytes, keys, link) + computing for link in LINKS}
    server_ms = RATED_OPERATIONS * usage.server_flops / device.server_gflops / 1e6
    latency = server_ms + RATED_OPERATIONS * usage.awaited_flops / device.camera_gflops / 1e6
    latency += 1e3 * sending_seconds(usage.awaited_bytes, keys, keys.link)
    latency += usage.crossings * getattr(keys.links, keys.link).round_trip_ms / 2
    return (
        {"bytes": usage.bytes, "joules": joules[f"joules_{keys.link}"]}
        | joules
        | {"latency_ms": latency, "server_ms": server_ms}
    )
