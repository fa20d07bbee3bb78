"""Pictures for the report: what `selective` asked for, and one view as each side has it."""

import cv2
import numpy as np

from fewview.config.transmit import TransmitKeys
from fewview.evaluation.examples import images_of, save_example
from fewview.runs.run import Findings
from fewview.tasks.base import Drawing
from fewview.transmission.camera.saliency import saliency_map
from fewview.transmission.evaluation.scoring import SchemeScorer
from fewview.transmission.link.images import sized, whole_view
from fewview_base.spacing import evenly_spaced
from fewview_data.files.location import Location


def write_examples(
    folder: Location, scored: SchemeScorer, keys: TransmitKeys, first: list[int]
) -> list[Findings]:
    views, store = scored.views, scored.views.samples.store
    shown, drawn = evenly_spaced(views.task.recipe.examples, len(views.rows)), []
    for place in shown if views.model.selector else ():
        there = views.available[place]
        caption, cameras = _episode(
            scored, keys, place, next(each for each in [*first, there.argmax()] if there[each])
        )
        frames = images_of(store, views.rows[place])
        pictures = [
            None if each is None else sized(whole_view(each, keys.whole), keys.medium) for each in frames
        ]
        drawn.append((place, cameras, Drawing(caption, pictures, {})))
    for place in shown[:1]:
        (frame,) = store.images([views.rows[place]], [scored.importance(keys)[place].argmax()])
        view = whole_view(frame, keys.whole)
        small, salient = sized(view, keys.small), np.rint(255 * saliency_map(view)).astype(np.uint8)
        panels = {
            "whole": view,
            "saliency": cv2.resize(salient, view.shape[:2]),
            "small, bicubic": sized(small, keys.whole),
            "small, super-resolution": views.network.enlarged([small])[0],
        }
        drawn.append((place, [], Drawing("its most important view", [], panels)))
    return [
        save_example(folder, str(number), store.names[views.rows[place]], cameras, drawing)
        for number, (place, cameras, drawing) in enumerate(drawn)
    ]


def _episode(scored: SchemeScorer, keys: TransmitKeys, place: int, first: int) -> tuple[str, list[int]]:
    """One episode of `selective` in words, and its cameras."""
    prefixes, classes = scored.prefixes(keys), scored.views.task.manifest.classes
    count = prefixes.at(keys).views[place, first]
    said, truth = classes[prefixes.labels[place, first, count - 1]], classes[scored.views.labels[place]]
    wholes, verdict = (
        prefixes.whole[place, first, :count].sum(),
        "right" if said == truth else f"wrong, it is {truth}",
    )
    caption = f"selective says {said} after {count - wholes} small and {wholes} whole views: {verdict}"
    return caption, prefixes.cameras[place, first, :count].tolist()
