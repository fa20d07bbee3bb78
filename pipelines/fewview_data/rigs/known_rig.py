"""New recordings of a rig that a store has described, from all of its cameras or only some."""

import numpy as np

from fewview_base.errors import InputError
from fewview_data.files.source import Source, composed
from fewview_data.rigs import published
from fewview_data.rigs.calibration.cameras import Calibrator
from fewview_data.rigs.frames.finding import Frames, open_frames
from fewview_data.rigs.frames.timeline import VideoFrames
from fewview_data.rigs.projection import at_height, in_frame, project, resized
from fewview_data.rigs.rig import Rig
from fewview_data.rigs.rig_file import RigFile, read_rig_file
from fewview_data.rigs.site import open_site
from fewview_data.store.manifest import Manifest
from fewview_render.camera import Camera

SAME_PIXELS = 0.5


def open_recordings(source: Source, manifest: Manifest) -> Frames:
    """Its cameras are the manifest's, in that order. A calibration may be left out, but must not differ."""
    known, rig_file = Rig.of(manifest), read_rig_file(source) or RigFile()
    if not rig_file.cameras and published.find_layout(source):
        site = open_site(source)
        frames, ground, cameras = site.frames, site.rig.ground, site.rig.cameras
        if len(cameras) != len(known.cameras):
            raise _mismatch(source, f"{len(cameras)} cameras, not {len(known.cameras)}")
    else:
        frames, cameras = _own_recordings(source, rig_file, manifest.camera_names)
        ground = rig_file.floor or known.ground
    if (ground.x, ground.y) != (known.ground.x, known.ground.y):
        raise _mismatch(source, "another ground")
    if not frames.numbers:
        raise InputError(
            f"{source.root} holds no frames. The run needs a store, or a video or a folder of numbered "
            f"images for some of its cameras ({', '.join(manifest.camera_names)})"
        )
    by_name = {_key(camera.name): camera for camera in known.cameras}
    for camera in cameras:
        if _key(camera.name) not in by_name or _has_moved(camera, by_name[_key(camera.name)], known):
            raise _mismatch(source, f"another calibration for camera {camera.name}")
    if isinstance(frames, VideoFrames):  # An image of another size fails alone, when it is read.
        for name, size, first in zip(
            manifest.camera_names, frames.sizes, manifest.settings["source_sizes"], strict=True
        ):
            if size and size not in (tuple(first), manifest.size):
                raise _mismatch(
                    source, f"{size[1]}×{size[0]} pixels in camera {name}, not {first[1]}×{first[0]}"
                )
    return frames


def _own_recordings(source: Source, rig_file: RigFile, names: list[str]) -> tuple[Frames, list[Camera]]:
    """Also the cameras that are both recorded and calibrated here."""
    typed = {_key(name): name for name in rig_file.cameras}
    for stray in typed.keys() - set(map(_key, names)):
        raise _mismatch(source, f"a camera {typed[stray]}, which is none of {', '.join(names)}")
    entries = [rig_file.cameras.get(typed.get(_key(name), "")) for name in names]
    frames = open_frames(source, names, [entry.offset if entry else None for entry in entries])
    calibrator = Calibrator(source, rig_file)
    return frames, [
        calibrator.camera(typed[_key(names[number])], size, frames.pixel_aspects.get(number, 1))
        for number, size in enumerate(frames.sizes)
        if size and rig_file.is_calibrated(typed.get(_key(names[number]), ""))
    ]


def _has_moved(camera: Camera, stored: Camera, rig: Rig) -> bool:
    places = at_height(rig.ground.lattice(40), 0)
    before = project(stored, places)
    after = project(resized(camera, stored.height, stored.width), places)
    seen = in_frame(stored, before) | in_frame(stored, after)
    return not np.allclose(before[seen], after[seen], atol=SAME_PIXELS)


def _key(name: str) -> str:
    return composed(name).lower()


def _mismatch(source: Source, difference: str) -> InputError:
    return InputError(f"{source.root} does not match the run: it has {difference}")
