"""What file and sample names mean: their order, their hash, and the names of splits."""

import hashlib
import re

_SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}
SPLIT_FOLDERS = {
    word + ending: split
    for word, split in _SPLIT_WORDS.items()
    for ending in ("", "_img", "_imgs", "_images", "_set", "_data")  # iLab has train_img
}


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts 2 before 10, whatever the padding and letter case."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def class_key(name: str) -> str:
    """What two spellings of one class share, such as `Night Stand` and `night_stand`."""
    return re.sub(r"[\s_-]+", " ", name.casefold()).strip()


def name_fraction(name: str, purpose: str) -> float:
    """A number in [0, 1) that is the same for a name everywhere, and unrelated between purposes."""
    return int.from_bytes(hashlib.sha256(f"{purpose}:{name}".encode()).digest()[:6]) / 2**48


def printable(text: str) -> str:
    """Text from a file name, with line breaks and terminal codes spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
