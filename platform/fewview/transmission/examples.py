"""Pictures for the report: what `selective` asked for, and one view as each side has it."""

from typing import Any

import cv2
import numpy as np

from fewview.config.transmit import TransmitKeys
from fewview.evaluation.pictures import evenly_spaced, save_picture
from fewview.transmission.images import sized, whole_view
from fewview.transmission.saliency import saliency_map
from fewview.transmission.scoring import SchemeScorer
from fewview_data.files.location import Location


def write_examples(
    folder: Location, scored: SchemeScorer, keys: TransmitKeys, first: list[int]
) -> list[dict[str, Any]]:
    views, shop = scored.views, scored.views.shop
    shown = evenly_spaced(shop.recipe.examples, len(views.rows))
    examples: list[dict[str, Any]] = []

    def saved(name: object, picture: np.ndarray) -> str:
        return save_picture(folder, f"{len(examples)}-{name}", picture)

    def whole(place: int, camera: int) -> np.ndarray:
        return whole_view(shop.store.images([views.rows[place]], [camera])[0], keys.whole)

    def add(place: int, caption: str, **parts: Any) -> None:
        empty: dict[str, Any] = {"cameras": [], "views": [], "panels": {}}
        examples.append({"sample": shop.store.names[views.rows[place]], "caption": caption} | empty | parts)

    for place in shown if views.model.selector else ():
        there = views.available[place]
        begins = next(camera for camera in [*first, *range(len(there))] if there[camera])
        caption, cameras = _told(scored, keys, place, begins)
        pictures = [
            saved(camera, sized(whole(place, camera), keys.medium)) if exists else None
            for camera, exists in enumerate(there)
        ]
        add(place, caption, cameras=cameras, views=pictures)
    for place in shown[:1]:
        view = whole(place, int(scored.importance(keys)[place].argmax()))
        small, salient = sized(view, keys.small), np.rint(255 * saliency_map(view)).astype(np.uint8)
        panels = {
            "whole": view,
            "saliency": cv2.resize(salient, view.shape[:2]),
            "small, bicubic": sized(small, keys.whole),
            "small, super-resolution": views.network.enlarged([small])[0],
        }
        add(
            place,
            "its most important view",
            panels={title: saved(number, panels[title]) for number, title in enumerate(panels)},
        )
    return examples


def _told(scored: SchemeScorer, keys: TransmitKeys, place: int, first: int) -> tuple[str, list[int]]:
    """One episode of `selective` in words, and its cameras."""
    views, trace = scored.views, scored.trace(keys)
    episode = int(views.available[:place].sum() + views.available[place, :first].sum())
    taken = trace.taken(keys)
    said, truth = (
        views.shop.manifest.classes[label] for label in (trace.answers(taken)[episode], views.labels[place])
    )
    wholes = int(trace.whole[episode, taken[episode]].sum())
    cameras = trace.cameras[episode, taken[episode]].tolist()
    verdict = "right" if said == truth else f"wrong, it is {truth}"
    return (
        f"selective says {said} after {len(cameras) - wholes} small and {wholes} whole views: {verdict}",
        cameras,
    )
