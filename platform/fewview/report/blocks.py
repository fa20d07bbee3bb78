"""What a page is made of. Blocks hold plain text, which the template escapes."""

import base64
from dataclasses import dataclass, field
from typing import Any


def data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]

    @classmethod
    def of(cls, frame: Any) -> "Table":
        """From a pandas DataFrame."""
        return cls([str(column) for column in frame.columns], frame.to_numpy().tolist())


@dataclass(frozen=True)
class Picture:
    address: str
    """A data: address, or nothing for a camera without an image."""
    caption: str
    mark: str = ""
    """Shown on a chosen view: its place in the order."""


@dataclass(frozen=True)
class Charts:
    pictures: list[Picture]


@dataclass(frozen=True)
class Strip:
    """One sample's views, and any further pictures of it."""

    title: str
    views: list[Picture]
    panels: list[Picture]


Block = Text | Table | Charts | Strip


@dataclass(frozen=True)
class Section:
    title: str
    blocks: list[Block]
    folded: bool = False


@dataclass(frozen=True)
class Chapter:
    """A run or a sweep."""

    title: str
    answer: list[str]
    """What it found, in short paragraphs. The answers of all chapters open the page."""
    sections: list[Section] = field(default_factory=list)
