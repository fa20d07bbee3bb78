"""A video's pictures: the views with the chosen ones marked, the floor plan, and the count over time."""

import colorsys
import dataclasses
import math
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from fewview.prediction.outputs.tracks import Recording, TrackedFrame
from fewview.prediction.samples import Sample
from fewview_base.errors import InputError
from fewview_data.rigs.drawing import (
    CHOSEN,
    UNUSED,
    Colour,
    PlanDrawing,
    ViewDrawing,
    beside_plan,
    caption,
)
from fewview_data.rigs.projection import coverage
from fewview_data.rigs.rig import Rig

VIEWS_WIDTH, CHART_HEIGHT = 800, 72
TRAIL_SECONDS = 3.0
DIMMED = 0.45
SHADES = (0.1, 0.45)  # of ground that no chosen camera sees, and that all of them see
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # steps of it keep the hues of neighbouring tracks apart


def draw_frames(rig: Rig, recording: Recording) -> Iterator[np.ndarray]:
    columns = math.ceil(math.sqrt(len(rig.cameras)))
    width = VIEWS_WIDTH // columns
    height = round(width * rig.cameras[0].height / rig.cameras[0].width)
    side = int(np.clip(math.ceil(len(rig.cameras) / columns) * height, VIEWS_WIDTH / 2, VIEWS_WIDTH * 0.75))
    cell = rig.ground.cell * max(rig.ground.shape) / side  # about a pixel of the plan
    ground = dataclasses.replace(rig.ground, cell=cell)
    covered = np.array([coverage(camera, ground) for camera in rig.cameras])
    recent: deque[tuple[float, TrackedFrame]] = deque()
    chart = None
    for place, (now, frame) in enumerate(zip(recording.seconds, recording.frames, strict=True)):
        recent.append((now, frame))
        while recent[0][0] < now - TRAIL_SECONDS:
            recent.popleft()
        sample = recording.source.sample(frame.sample)
        views = [_view(rig, sample, frame, camera, width) for camera in range(len(rig.cameras))]
        plan = PlanDrawing(ground, np.interp(covered[frame.cameras].mean(axis=0), (0, 1), SHADES), side)
        _mark_plan(plan, rig, [each for _, each in recent])
        sheet = beside_plan(views, plan.image)
        chart = chart or CountChart(recording.counts, sheet.shape[1])
        yield np.vstack([sheet, chart.at(place, f"{frame.moment}: {len(frame.people)} people")])


def _view(rig: Rig, sample: Sample, frame: TrackedFrame, number: int, width: int) -> np.ndarray:
    camera, image = rig.cameras[number], None
    if sample.cameras is None or number in sample.cameras:
        with suppress(InputError, OSError):  # a camera that was not chosen may be broken
            image = sample.capture(number)
    chosen = number in frame.cameras
    view = ViewDrawing(np.zeros((2, 2), np.uint8) if image is None else image, camera, width)
    if not chosen:
        view.image = cv2.convertScaleAbs(view.image, alpha=DIMMED)
    for track, person in zip(frame.tracks, frame.people, strict=True):
        view.people(person[None, :2], _colour(track))
    if chosen:
        cv2.rectangle(view.image, (0, 0), (width - 1, len(view.image) - 1), CHOSEN, 8)
    state = (
        "no image" if image is None else f"view {frame.cameras.index(number) + 1}" if chosen else "not used"
    )
    caption(view.image, f"{camera.name}: {state}", (10, 24))
    return view.image


def _mark_plan(plan: PlanDrawing, rig: Rig, recent: list[TrackedFrame]) -> None:
    """The last of the `recent` frames is the one that is shown."""
    trails = defaultdict(list)
    for frame in recent:
        for track, person in zip(frame.tracks, frame.people, strict=True):
            trails[track].append(person[:2])
    for number, camera in enumerate(rig.cameras):
        plan.camera(camera, CHOSEN if number in recent[-1].cameras else UNUSED)
    for track in recent[-1].tracks:
        plan.trail(np.array(trails[track]), _colour(track), str(track))


def _colour(track: int) -> Colour:
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(track * GOLDEN_RATIO % 1, 0.65, 1))
    return red, green, blue


class CountChart:
    """The number of people over the whole recording. A column of many frames shows their highest count."""

    def __init__(self, counts: np.ndarray, width: int) -> None:
        self.frames, self.most = len(counts), int(counts.max())
        tops = np.maximum.reduceat(counts, np.arange(width) * len(counts) // width)
        levels = np.arange(CHART_HEIGHT)[::-1, None] < tops * (CHART_HEIGHT - 26) / max(self.most, 1)
        self.image = np.where(levels[..., None], UNUSED, 255).astype(np.uint8)

    def at(self, place: int, text: str) -> np.ndarray:
        image = self.image.copy()
        x = int((place + 0.5) * image.shape[1] / self.frames)
        cv2.line(image, (x, 24), (x, CHART_HEIGHT), CHOSEN, 2)
        caption(image, f"{text} (at most {self.most})")
        return image
