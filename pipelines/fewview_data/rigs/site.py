"""A site's folder as calibrated cameras and their frames, whichever layout it has."""

from dataclasses import dataclass

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.rigs import published
from fewview_data.rigs.calibration.cameras import Calibrator
from fewview_data.rigs.frames.finding import Frames, image_folders, open_frames, videos
from fewview_data.rigs.rig import Rig
from fewview_data.rigs.rig_file import RIG_FILE, RigFile, read_rig_file


@dataclass(frozen=True)
class Site:
    source: Source
    rig: Rig
    """With the cameras at the size of their own pictures."""
    frames: Frames
    notes: list[str]
    """What the user should know."""
    published_layout: bool = False
    """It is laid out as Wildtrack or MultiviewX is."""


def is_rig(source: Source) -> bool:
    """Also for a rig that lacks its calibration, so that this is what the user hears."""
    return (
        any(source.find(name) for name in (RIG_FILE, "people.csv"))
        or any(path.lower().startswith(("calibrations/", "image_subsets/")) for path in source.files)
        or (bool(videos(source)) and not any("/" in path for path in source.files))
    )


def open_site(source: Source) -> Site:
    """Labels are not read here: see `annotations.people`."""
    rig_file = read_rig_file(source)
    if rig_file and not rig_file.floor:
        raise InputError(
            f"{source.describe(RIG_FILE)}: the ground is missing. Add a line such as "
            "`ground: {x: [0, 12], y: [0, 6]}`, in metres"
        )
    if rig_file and rig_file.cameras:
        return _own_site(source, rig_file)
    if layout := published.find_layout(source):
        frames = open_frames(source, layout.folders)
        sizes = _sizes(source, layout.folders, frames)
        rig = published.read_rig(source, layout, sizes, rig_file.floor if rig_file else None)
        return Site(source, rig, frames, [], published_layout=True)
    raise InputError(
        f"{source.root}: the calibration is missing. `fewview calibrate` helps to make a {RIG_FILE} with "
        "each camera in it"
    )


def _own_site(source: Source, rig_file: RigFile) -> Site:
    names = list(rig_file.cameras)
    frames = open_frames(source, names, [entry.offset for entry in rig_file.cameras.values()])
    strays, calibrator = _uncalibrated(source, names), Calibrator(source, rig_file)
    cameras = [
        calibrator.camera(names[number], size, frames.pixel_aspects.get(number, 1))
        for number, size in enumerate(_sizes(source, names, frames))
    ]
    assert rig_file.floor
    return Site(source, Rig(rig_file.floor, cameras), frames, [*frames.notes, *strays, *calibrator.notes])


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
