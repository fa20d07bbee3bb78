"""What `fewview inspect` says and draws for a rig."""

from typing import Any

import numpy as np

from fewview_data.rigs.checks import foot_errors
from fewview_data.rigs.drawing import WHITE, PlanDrawing, ViewDrawing, beside_plan, caption
from fewview_data.rigs.labels import boxes_in, move_boxes, positions, resize_boxes, stored_people
from fewview_data.rigs.prepare import coverage_file
from fewview_data.rigs.projection import resize_matrix, resized
from fewview_data.rigs.rig import Rig
from fewview_data.store import Store
from fewview_render.codec import decode_image

VIEW_WIDTH, PLAN_SIDE = 640, 720
PEOPLE, CAMERAS = (255, 59, 48), (255, 149, 0)


def rig_summary(store: Store) -> dict[str, Any]:
    """The number of people, and each camera's median foot error in the pixels of its original images."""
    rig, sizes = Rig.of(store.manifest), store.manifest.settings["source_sizes"]
    people = [person for frame in stored_people(store) for person in frame or []]
    original = Rig(
        rig.ground, [resized(camera, *size) for camera, size in zip(rig.cameras, sizes, strict=True)]
    )
    errors = foot_errors(original, resize_boxes(people, [store.manifest.size] * len(sizes), sizes))
    return {"people": len(people), "reprojection_px": {name: round(px, 2) for name, px in errors.items()}}


def rig_picture(store: Store) -> np.ndarray:
    """The busiest frame with the ground's grid, its people and their boxes, beside the cameras' coverage."""
    rig, frames = Rig.of(store.manifest), stored_people(store)
    row = max(range(len(store)), key=lambda row: (store.available[row].sum(), len(frames[row] or [])))
    people, numbers = frames[row] or [], range(len(rig.cameras))

    views = []
    for number, image in enumerate(store.images([row] * len(numbers), numbers)):
        view = ViewDrawing(image, rig.cameras[number], VIEW_WIDTH)
        view.grid(rig.ground)
        to_view = resize_matrix(store.manifest.size, (view.camera.height, VIEW_WIDTH))
        view.boxes(move_boxes(boxes_in(people, number)[1], to_view), WHITE)
        view.people(positions(people), PEOPLE)
        caption(view.image, f"{view.camera.name}, frame {store.names[row]}")
        views.append(view.image)

    seen_by = np.sum([decode_image(store.file(coverage_file(number))) > 0 for number in numbers], axis=0)
    plan = PlanDrawing(rig.ground, seen_by / len(numbers), PLAN_SIDE)
    plan.people(positions(people), PEOPLE)
    for camera in rig.cameras:
        plan.camera(camera, CAMERAS)
    picture = np.pad(plan.image, [(24, 0), (0, 0), (0, 0)], constant_values=255)
    caption(picture, f"Seen by 0 (dark) to {len(numbers)} (yellow)")
    return beside_plan(views, picture)
