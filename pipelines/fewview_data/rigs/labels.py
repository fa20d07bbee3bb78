"""People as the `people` and `boxes` columns of a store, and back."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fewview_data.rigs.projection import resize_matrix
from fewview_data.rigs.rig import Person
from fewview_data.store import Store

CORNERS = ("xmin", "ymin", "xmax", "ymax")
COLUMNS = {
    "people": pa.list_(pa.struct({"person": pa.string(), "x": pa.float64(), "y": pa.float64()})),
    "boxes": pa.list_(
        pa.struct({"person": pa.string(), "camera": pa.int32()} | dict.fromkeys(CORNERS, pa.float64()))
    ),
}


def to_columns(people: Sequence[Person] | None) -> dict[str, Any]:
    if people is None:
        return dict.fromkeys(COLUMNS)
    return {
        "people": [{"person": person.name, "x": person.x, "y": person.y} for person in people],
        "boxes": [
            {"person": person.name, "camera": camera, **dict(zip(CORNERS, box, strict=True))}
            for person in people
            for camera, box in sorted(person.boxes.items())
        ],
    }


def stored_people(store: Store) -> list[list[Person] | None]:
    """The people of every row, with boxes in the stored images' pixels; None for a frame without labels."""
    frames: list[list[Person] | None] = []
    for rows, boxes in zip(store.column("people"), store.column("boxes"), strict=True):
        people = {row["person"]: Person(row["person"], row["x"], row["y"]) for row in rows or []}
        for box in boxes or []:
            people[box["person"]].boxes[box["camera"]] = (box["xmin"], box["ymin"], box["xmax"], box["ymax"])
        frames.append(None if rows is None else list(people.values()))
    return frames


def positions(people: Sequence[Person]) -> np.ndarray:
    """[n, 2] in metres."""
    return np.array([(person.x, person.y) for person in people]).reshape(-1, 2)


def boxes_in(people: Sequence[Person], camera: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions [n, 2] and boxes [n, 4] of those who have a box in this camera."""
    boxed = [person for person in people if camera in person.boxes]
    return positions(boxed), np.array([person.boxes[camera] for person in boxed]).reshape(-1, 4)


def feet(boxes: np.ndarray) -> np.ndarray:
    """The middle of each box's lower edge, [n, 2]."""
    return np.stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]], axis=1)


def move_boxes(boxes: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Boxes [n, 4] after their image was scaled, shifted or flipped by a [3, 3] matrix."""
    corners = boxes.reshape(-1, 2, 2) @ matrix[:2, :2].T + matrix[:2, 2]
    return np.sort(corners, axis=1).reshape(-1, 4)


def resize_boxes(
    people: Sequence[Person], old: Sequence[tuple[int, int]], new: Sequence[tuple[int, int]]
) -> list[Person]:
    """The same people, after each camera's images went from its old (height, width) to its new one."""
    matrices = [resize_matrix(*sizes) for sizes in zip(old, new, strict=True)]
    return [
        dataclasses.replace(
            person,
            boxes={
                camera: tuple(move_boxes(np.array(box), matrices[camera])[0].round(3).tolist())
                for camera, box in person.boxes.items()
            },
        )
        for person in people
    ]
