"""Hits, misses and false alarms, on the heat map and in the views."""

import numpy as np

from fewview.tasks.base import Drawing, Example
from fewview_data.rigs.drawing import CHOSEN, UNUSED, PlanDrawing, ViewDrawing
from fewview_data.rigs.ground import Ground
from fewview_data.rigs.labels import positions
from fewview_data.rigs.rig import Rig
from fewview_data.rigs.scores import MATCH_METRES, match

VIEW_WIDTH, PLAN_SIDE = 360, 480
HIT, MISS, FALSE_ALARM = (255, 255, 255), (255, 149, 0), (255, 45, 190)


def draw_frame(rig: Rig, grid: Ground, example: Example, found: np.ndarray) -> Drawing:
    truth = positions(example.annotation)
    people, detections = match(truth, found, MATCH_METRES)
    marks = {
        HIT: found[detections],
        MISS: np.delete(truth, people, axis=0),
        FALSE_ALARM: np.delete(found, detections, axis=0),
    }

    plan = PlanDrawing(grid, example.output[0].sigmoid().cpu().numpy(), PLAN_SIDE)
    views = []
    for number, (camera, image) in enumerate(zip(rig.cameras, example.images, strict=True)):
        plan.camera(camera, CHOSEN if number in example.cameras else UNUSED)
        views.append(None if image is None else ViewDrawing(image, camera, VIEW_WIDTH))
    for drawing in filter(None, [plan, *views]):
        for colour, marked in marks.items():
            drawing.people(marked, colour)

    caption = "hits (white): {}, misses (orange): {}, false alarms (pink): {}".format(
        *map(len, marks.values())
    )
    return Drawing(caption, [view.image if view else None for view in views], {"Ground heat map": plan.image})
