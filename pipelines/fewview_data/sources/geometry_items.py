"""The objects of a source of meshes and clouds. The whole source gives their names, classes and splits."""

import fnmatch
from collections.abc import Callable
from dataclasses import dataclass, field

from fewview_base.errors import InputError
from fewview_data.files.location import Location
from fewview_data.files.source import Source
from fewview_data.sources import hdf5, scans
from fewview_data.sources.folders import Place, classes_of, folder_notes
from fewview_data.sources.geometry_files import geometry_files, has_text_clouds, is_text, text_clouds
from fewview_data.sources.listings import IGNORE, Listing
from fewview_data.sources.model_folders import locate_models, name_synsets
from fewview_data.store.samples import Failure, Item
from fewview_render.readers.scanobjectnn import CLASSES
from fewview_render.settings import SUFFIXES


@dataclass
class Found:
    items: list[Item] = field(default_factory=list)
    passed_over: list[Item] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    published_classes: list[str] = field(default_factory=list)
    """In the order of the data set's own labels."""

    @property
    def classes(self) -> list[str]:
        classes = classes_of(self.places)
        if set(classes) <= set(self.published_classes):
            return self.published_classes
        return sorted(classes, key=int) if self.numbered else classes

    @property
    def numbered(self) -> bool:
        """Whether HDF5 files gave labels, but no names for them."""
        labels = [item.label for item in self.items if item.label]
        from_hdf5 = all(hdf5.is_hdf5(item.files[0]) for item in self.items)
        return bool(labels) and from_hdf5 and all(label.isdecimal() for label in labels)


def find_items(source: Source, only: str, split_file: str | Location | None, text_up: str | None) -> Found:
    """The filter is applied last, so that it changes no name and no class."""

    def fits(path: str) -> bool:
        return fnmatch.fnmatchcase(path, only)

    found = Found()
    paths = geometry_files(source)
    containers = [path for path in source.files if hdf5.is_hdf5(path)]
    if not any(map(fits, [*paths, *containers])):
        paths = text_clouds(source)
        if not any(map(fits, paths)):
            raise InputError(
                f"{source.root} holds no mesh or point cloud ({' '.join(sorted(SUFFIXES))} .h5 .txt .csv)"
                + (f" whose path fits {only!r}" if only != "*" else ". For images, use `fewview prepare`.")
            )
    elif only == "*" and has_text_clouds(source):
        found.notes.append(
            "text files of numbers are left out; if they are clouds, add them with --only '*.txt'"
        )
    scans.require_one_variant(source, list(filter(fits, containers)))

    if any(map(fits, paths)):
        places = _listed_places(source, paths, split_file, found)
    else:
        places = locate_models(source, paths)
    for path, place in zip(paths, places, strict=True):
        item = place.item([path], text_up if is_text(path) else None)
        (found.items if fits(path) else found.passed_over).append(item)
        found.places += [place] * fits(path)
    _add_containers(source, containers, fits, IGNORE if found.items and split_file else split_file, found)
    found.notes += folder_notes(found.places)
    if found.numbered:
        found.notes.append(
            f"classes go by their numbers; a {hdf5.NAMES_FILE} beside the files would name them"
        )
    return found


def _listed_places(
    source: Source, paths: list[str], split_file: str | Location | None, found: Found
) -> list[Place]:
    places = locate_models(source, paths)
    if split_file != IGNORE and (scan_list := scans.find_split_file(source, split_file)):
        found.published_classes = list(CLASSES)
        return scans.apply_split_file(places, scans.read_split_file(*scan_list), scan_list[1])
    places, notes = Listing.find(source, split_file, set(paths)).apply(places, [[path] for path in paths])
    found.notes += notes
    return name_synsets(source, places)


def _add_containers(
    source: Source,
    paths: list[str],
    fits: Callable[[str], bool],
    split_file: str | Location | None,
    found: Found,
) -> None:
    files = hdf5.file_places(paths)
    if any(map(fits, paths)):
        files, notes = Listing.find(source, split_file).apply(files, [[path] for path in paths])
        found.notes += notes
    taken = {file.name for path, file in zip(paths, files, strict=True) if fits(path)}
    for path, file in zip(paths, files, strict=True):
        if not fits(path):
            found.passed_over += [Item(file.name, (path,))] * (file.name not in taken)
            continue
        try:
            labels, classes = hdf5.read_labels(source, path)
        except (InputError, OSError) as error:
            found.failed.append(Failure(source.describe(path), str(error)))
            continue
        found.published_classes += [name for name in classes if name not in found.published_classes]
        stamp = source.stamp(path)
        for row, label in enumerate(labels):
            place = Place(f"{file.name}#{row:05}", file.label and label, file.split if label else None)
            found.places.append(place)
            found.items.append(place.item([path], (stamp, row)))
