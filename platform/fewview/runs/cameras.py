"""Cameras as users name them."""

from fewview_data.files.names import printable


def listed_cameras(cameras: list[int], names: list[str]) -> str:
    """By number, and by name where they have one: a rig's camera 1 is often called C2."""
    return ", ".join(str(n) if names[n] == str(n) else f"{n} ({printable(names[n])})" for n in cameras)
