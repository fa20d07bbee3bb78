"""The evaluator of a `transmit` run."""

import time
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from fewview.config.transmit import CHOSEN, Method, TransmitKeys
from fewview.evaluation.evaluator import Evaluation, Evaluator
from fewview.runs.run import Findings
from fewview.transmission.evaluation.analysis import Analysis
from fewview.transmission.evaluation.examples import write_examples
from fewview.transmission.evaluation.scoring import SchemeScorer
from fewview.transmission.evaluation.thresholds import CANDIDATES
from fewview.transmission.link.images import sized, whole_view

KEPT_VIEWS = (1, 2, 4)
RANDOM_DRAWS = 200
TIMED_VIEWS = 8


def score_schemes(evaluation: Evaluation) -> Findings:
    analysis = Analysis(evaluation)
    keys, scored = analysis.chosen(evaluation.task.recipe.transmit), analysis.scored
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
    first = _first_cameras(analysis.validation, keys) if selects else scored.views.samples.in_use
    examples = write_examples(evaluation.folder, scored, keys, first) if evaluation.folder else []
    network = {"first_cameras": first, "examples": examples}
    return {"results": results, "networks": {"fixed": network}, "transmission": found}


EVALUATORS: tuple[Evaluator, ...] = (score_schemes,)


def _first_cameras(validation: SchemeScorer, keys: TransmitKeys) -> list[int]:
    """The most accurate come first, and of equals the cheapest."""
    scores = validation.prefixes(keys).at(keys)
    means = {
        first: scores.counts[played, first, 0].mean(axis=0)
        for first, played in enumerate(scores.played.T)
        if played.any()
    }
    return sorted(means, key=lambda first: (-means[first][0], means[first][2]))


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
    for count in (count for count in KEPT_VIEWS if count < len(views.samples.in_use)):
        chance = np.mean([correct(rng.random(logits.shape[:2]), count) for _ in range(RANDOM_DRAWS)], axis=0)
        for method in ("entropy", "saliency"):
            ours = correct(scored.importance(keys.at(importance=method)), count)
            gain = analysis.lead(ours, chance)
            row = {"importance": method, "views": count, "score": 100 * ours.mean()}
            rows.append(row | {"random": 100 * chance.mean()} | gain.as_row("gain"))
    return rows


def _superres(scored: SchemeScorer, keys: TransmitKeys) -> dict[str, float]:
    """The mean PSNR of every view, and this machine's time for one."""
    views = scored.views
    index, cameras = (part[:TIMED_VIEWS] for part in views.available.nonzero())
    frames = views.samples.store.images(views.rows[index], cameras)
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
