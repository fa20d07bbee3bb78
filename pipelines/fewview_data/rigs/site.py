"""A site's folder as calibrated cameras and their frames, whichever layout it has."""

from dataclasses import dataclass

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.rigs import published
from fewview_data.rigs.frames.finding import Frames, image_folders, open_frames, videos
from fewview_data.rigs.rig import Rig
from fewview_data.rigs.rig_file import RIG_FILE, parse_rig_file


@dataclass(frozen=True)
class Site:
    source: Source
    rig: Rig
    """With the cameras at the size of their own pictures."""
    frames: Frames
    notes: list[str]
    """What the user should know."""
    data_set: published.DataSet | None = None


def is_rig(source: Source) -> bool:
    """Also for a rig that lacks its calibration, so that this is what the user hears."""
    return (
        any(source.find(name) for name in (RIG_FILE, "people.csv"))
        or any(path.lower().startswith(("calibrations/", "image_subsets/")) for path in source.files)
        or (bool(videos(source)) and not any("/" in path for path in source.files))
    )


def open_site(source: Source) -> Site:
    """Labels are not read here: see `annotations.people`."""
    if rig_file := source.find(RIG_FILE):
        return _own_site(source, rig_file)
    if data_set := published.identify(source):
        frames = open_frames(source, data_set.folders)
        rig = published.read_rig(source, data_set, _sizes(source, data_set.folders, frames))
        return Site(source, rig, frames, [], data_set)
    raise InputError(
        f"{source.root}: the calibration is missing. Add a {RIG_FILE}, which `fewview calibrate` helps make"
    )


def _own_site(source: Source, rig_file: str) -> Site:
    ground, calibrations = parse_rig_file(source.read(rig_file), source.describe(rig_file))
    names = list(calibrations)
    frames = open_frames(source, names, [calibration.offset for calibration in calibrations.values()])
    notes = [*frames.notes, *_uncalibrated(source, names)]
    sizes = _sizes(source, names, frames)
    cameras = [calibrations[name].camera(name, *size) for name, size in zip(names, sizes, strict=True)]
    return Site(source, Rig(ground, cameras), frames, notes)


def _sizes(source: Source, names: list[str], frames: Frames) -> list[tuple[int, int]]:
    for name, size in zip(names, frames.sizes, strict=True):
        if size is None:
            raise InputError(
                f"{source.describe(name)}: this camera has no readable .jpg or .png image, and no video such "
                f"as {name}.mp4"
            )
    return [size for size in frames.sizes if size]


def _uncalibrated(source: Source, names: list[str]) -> list[str]:
    """A stray video is only noted, since `predict --video` may have left it there."""
    known = {composed(name).lower() for name in names}
    for folder, count in image_folders(source).items():
        if composed(folder).lower() not in known:
            raise InputError(
                f"{source.describe(folder)}: {count:,} frames, but {RIG_FILE} has no calibration for camera "
                f"{folder!r}; add it, or move the folder away"
            )
    return [
        f"{paths[0]} is left out, since {RIG_FILE} has no camera of that name"
        for name, paths in videos(source).items()
        if name not in known
    ]
