"""A sample on its way into a store: what it is made from, what is made, and what is remembered."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Item:
    """A sample that a source offers. It is made again when any of this, or one of its files, changes."""

    name: str
    files: tuple[str, ...]
    label: str | None = None
    split: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    """Values for the job's own columns that are known before the sample is made."""
    payload: Any = None
    """Whatever else making it needs. Its repr must be the same in every process."""
    group: str | None = None
    """Samples of one group, such as one object under several lights, never fall into two splits."""
    hashed_split: bool = False
    """The source gives no split, so a hash of the name chose it."""
    keyframe: int | None = None
    """For a frame of a video, where its decoding starts. Such items are made in long runs, and in order."""


@dataclass(frozen=True)
class Row:
    views: Sequence[bytes | None]
    """An encoded image for each camera, or None where the camera has none."""
    depths: Sequence[bytes | None] = ()
    columns: dict[str, Any] = field(default_factory=dict)
    side_files: tuple[str, ...] = ()
    """Further files that were looked for, such as textures."""
    view_hashes: tuple[str, ...] = ()
    """Of each photograph as it is stored, to find one that stands in two splits."""
    aligned_key: str = ""
    """For a random pose, the key of the images that the aligned object would have."""


@dataclass(frozen=True, slots=True)
class Entry:
    """What a commit record says of one row."""

    name: str
    label: str | None
    split: str | None
    views: str
    """A 1 for each camera that has an image, and a 0 for the others."""
    digest: str
    """Of the row's images and columns."""
    signature: str = ""
    """Of what the row was made from."""
    side_files: tuple[str, ...] = ()
    view_hashes: tuple[str, ...] = ()
    group: str | None = None
    unlabelled: bool = False
    """A frame whose `people` column is null."""
    hashed_split: bool = False
    image_key: str = ""
    """Of the images alone. Records of format 1 may lack it."""
    aligned_key: str = ""
    revision: int = 0
    """Of the way in which its kind of file was drawn."""
    levels: tuple[float, float] | None = None
    """Those that the store had when the row was made."""

    @property
    def content_key(self) -> str:
        """A random pose follows from the name, so such a sample goes by its aligned images."""
        return self.aligned_key or self.image_key


class Remark(str):
    """A note that tells of no problem. The command prints it, but the store does not keep it."""


@dataclass(frozen=True, order=True)
class Failure:
    path: str
    reason: str
