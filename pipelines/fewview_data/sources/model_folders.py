"""Data sets that give each model a folder of its own, as in `synset/model/models/model_normalized.obj`."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fewview_base.errors import InputError
from fewview_data.files.names import SPLIT_FOLDERS
from fewview_data.files.source import Source, composed
from fewview_data.sources.folders import Place, locate

TAXONOMY = "taxonomy.json"
_SHAPENET = "/models/model_normalized."
_MODEL = re.compile(
    r"(.+?)(?:/models|/meshes)?/(?:model|mesh|scene|textured)"
    r"(?:_(?:normali[sz]ed|simple|simplified|watertight|manifold))?\.\w+",
    re.IGNORECASE,
)
_SYNSET = re.compile(r"0[2-4]\d{6}")


def model_folder(path: str) -> str | None:
    """The folder that stands for the model, where the file's own name says nothing."""
    match = _MODEL.fullmatch(path)
    return match[1] if match and posixpath.basename(match[1]).lower() not in SPLIT_FOLDERS else None


def locate_models(source: Source, paths: Sequence[str]) -> list[Place]:
    """As `locate`, but a model's own folder is never taken for a class, even where there is one class."""
    folders = [model_folder(path) for path in paths]
    top = source.top_folder.rstrip("/") or source.root.name.removesuffix(".zip")
    # Directly under a split, as in `train/chair/model.obj`, the folder is the class.
    parents = [posixpath.basename(posixpath.dirname(folder or "")).lower() for folder in folders]
    all_in_folders = all(parent and parent not in SPLIT_FOLDERS for parent in parents)
    objects, tails = [], []
    for path, folder in zip(paths, folders, strict=True):
        if not folder or not (all_in_folders or _SHAPENET in path or _SYNSET.fullmatch(top)):
            folder = path
        # ShapeNet is handed out as one archive a synset, so the class may be the source's own name.
        in_top = "/" not in folder and (folder != path or _SYNSET.fullmatch(top))
        objects.append(f"{top}/{folder}" if in_top else folder)
        tails.append(composed(path.removeprefix(folder)))
    places = locate(objects)
    return [replace(place, name=place.name + tail) for place, tail in zip(places, tails, strict=True)]


def name_synsets(source: Source, places: Sequence[Place]) -> list[Place]:
    """Classes get the first of their names in ShapeNet's taxonomy, where the source has it."""
    synsets = {place.label for place in places if place.label and _SYNSET.fullmatch(place.label)}
    path = next((path for path in source.files if posixpath.basename(path).lower() == TAXONOMY), None)
    if not synsets or not path:
        return list(places)
    try:
        names = {entry["synsetId"]: entry["name"].split(",")[0] for entry in json.loads(source.read(path))}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise InputError(f"{source.describe(path)}: expected a list with `synsetId` and `name`") from None
    uses = Counter(names.get(synset) for synset in synsets)
    unique = {synset: name for synset in synsets if (name := names.get(synset)) and uses[name] == 1}
    return [replace(place, label=unique.get(place.label or "", place.label)) for place in places]
