"""Finding the objects that a cell of a table names, however it spells their paths."""

import re
from collections import defaultdict
from collections.abc import Sequence

from fewview_data.files.source import composed
from fewview_data.sources.model_folders import model_folder

Key = tuple[str, ...]
_SUFFIX = re.compile(r"\.(?:[a-z][a-z0-9]{1,3})$")
_WHOLE = re.compile(r"(\d+)(?:\.0+)?")
_SHREC = re.compile(r"model_(\d+)")


def plain_word(text: str) -> str:
    """A spreadsheet writes 0042 as 42, or as 42.0."""
    match = text[:1].isdigit() and _WHOLE.fullmatch(text)
    return (match[1].lstrip("0") or "0") if match else text


def path_key(path: str) -> Key:
    text = _SUFFIX.sub("", composed(path).casefold().replace("\\", "/").replace("\xa0", " "))
    return tuple(plain_word(part) for part in text.split("/") if part not in ("", "."))


class ObjectIndex:
    """A cell may give the end of an object's path, or all of that path after folders of its own."""

    def __init__(self, paths: Sequence[Sequence[str]]) -> None:
        """Each object goes by all of its paths, such as its folder and the images in it."""
        self._ends: dict[Key, set[int]] = defaultdict(set)
        self._wholes: dict[Key, set[int]] = defaultdict(set)
        for number, own in enumerate(paths):
            for key in {
                path_key(spelling) for path in own for spelling in (path, model_folder(path) or path)
            }:
                self._wholes[key].add(number)
                for start in range(len(key)):
                    self._ends[key[start:]].add(number)
                if key and (match := _SHREC.fullmatch(key[-1])):
                    self._ends[(plain_word(match[1]),)].add(number)

    def find(self, cell: str) -> set[int]:
        # What looks like a suffix may be a part of the name, as in `chair.v2` for chair.v2.off.
        if "." in cell and (key := path_key(f"{cell}.off")) in self._ends:
            return self._ends[key]
        if (key := path_key(cell)) in self._ends:
            return self._ends[key]
        return next((self._wholes[key[at:]] for at in range(1, len(key)) if key[at:] in self._wholes), set())
