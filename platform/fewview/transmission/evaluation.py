"""Evaluating a `transmit` run, and writing its results."""

import time
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from fewview.config.transmit import CHOSEN, Method, TransmitKeys
from fewview.runs.context import Workshop
from fewview.runs.run import RESULTS, Run, write_json
from fewview.transmission.analysis import Analysis
from fewview.transmission.choosing import CANDIDATES
from fewview.transmission.examples import write_examples
from fewview.transmission.images import sized, whole_view
from fewview.transmission.scoring import SchemeScorer
from fewview_data.files.location import Location

KEPT_VIEWS = (1, 2, 4)
RANDOM_DRAWS = 200
TIMED_VIEWS = 8


def evaluate_into(folder: Location, run: Run, shop: Workshop, home: Workshop, split: str) -> None:
    """One worker's part. The leader writes, and the results come last, which marks the folder as complete."""
    analysis = Analysis(run, shop, home, split)
    keys, scored = analysis.chosen(shop.recipe.transmit), analysis.scored
    results = analysis.rows(keys)
    selects = "selective" in analysis.schemes
    found = {
        "chosen": {name: getattr(keys, name) for name in CHOSEN},
        "codec": keys.codec,
        "link": keys.link,
        "tolerance": keys.tolerance,
        "scales": {method: scored.scale(method, keys.tau) for method in get_args(Method)},
        "importance": _against_random(analysis, keys),
        "superres": _superres(scored, keys),
        "curves": [
            *(analysis.row("enhanced", keys.at(drop_below=least)) for least in CANDIDATES["drop_below"]),
            *(analysis.row("selective", keys.at(sure=sure)) for sure in CANDIDATES["sure"] if selects),
        ],
    }
    first = _first_cameras(analysis.validation, keys) if selects else shop.samples.in_use
    if shop.team.leads:
        network = {"first_cameras": first, "examples": write_examples(folder, scored, keys, first)}
        summary = {"metric": shop.task.metric, "split": split, "samples": len(scored.views.rows)}
        document = {"results": results, "networks": {"fixed": network}, "transmission": found}
        write_json(folder / RESULTS, summary | document)


def _first_cameras(validation: SchemeScorer, keys: TransmitKeys) -> list[int]:
    """The most accurate first, and of equals the cheapest."""
    trace, (row, first) = validation.trace(keys), validation.views.available.nonzero()
    taken = trace.taken(keys)
    wrong, sizes = trace.answers(taken) != validation.views.labels[row], (trace.bytes * taken).sum(axis=1)
    return sorted(
        set(first.tolist()), key=lambda camera: (wrong[first == camera].mean(), sizes[first == camera].mean())
    )


def _against_random(analysis: Analysis, keys: TransmitKeys) -> list[dict[str, Any]]:
    """A sample's most important small views against as many random ones."""
    scored, views = analysis.scored, analysis.scored.views
    logits, rng = views.received("small", keys).logits, np.random.default_rng(0)

    def correct(importance: np.ndarray, count: int) -> np.ndarray:
        best = np.argsort(-importance - views.available, axis=1, kind="stable")[:, :count]
        row = np.arange(len(best))[:, None]
        return 1.0 * (
            (logits[row, best] * views.available[row, best, None]).sum(axis=1).argmax(axis=1) == views.labels
        )

    rows = []
    for count in (count for count in KEPT_VIEWS if count < len(views.shop.samples.in_use)):
        chance = np.mean([correct(rng.random(logits.shape[:2]), count) for _ in range(RANDOM_DRAWS)], axis=0)
        for method in ("entropy", "saliency"):
            ours = correct(scored.importance(keys.at(importance=method)), count)
            gain = analysis.lead(ours, chance)
            rows.append(
                {
                    "importance": method,
                    "views": count,
                    "score": 100 * ours.mean(),
                    "random": 100 * chance.mean(),
                }
                | {"gain": gain.score, "gain_low": gain.low, "gain_high": gain.high}
            )
    return rows


def _superres(scored: SchemeScorer, keys: TransmitKeys) -> dict[str, float]:
    """The mean PSNR of every view, and this machine's time for one."""
    views = scored.views
    index, cameras = (part[:TIMED_VIEWS] for part in views.available.nonzero())
    frames = views.shop.store.images(views.rows[index], cameras)
    smalls = [sized(whole_view(frame, keys.whole), keys.small) for frame in frames]

    def milliseconds(enlarge: Callable[[np.ndarray], object]) -> float:
        times = []
        for small in smalls:
            started = time.perf_counter()
            enlarge(small)
            times.append(time.perf_counter() - started)
        return 1e3 * float(np.median(times))

    return {
        "psnr": float(views.received("enhanced", keys).psnr[views.available].mean()),
        "bicubic_psnr": float(views.received("small", keys).psnr[views.available].mean()),
        "ms": milliseconds(lambda small: views.network.enlarged([small])),
        "bicubic_ms": milliseconds(lambda small: sized(small, keys.whole)),
    }
