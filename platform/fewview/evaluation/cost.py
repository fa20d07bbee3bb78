"""What a sample costs with all views and with few (the paper's Table 3): FLOPs and measured speed."""

import itertools
import platform
import statistics
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from fewview.evaluation.study import Study
from fewview.modeling.flops import count_flops
from fewview.prediction.backends import for_prediction
from fewview.prediction.engine import Engine, Strategy
from fewview.prediction.samples import Footage, store_footage
from fewview.runs.context import Workshop
from fewview.runs.models import Model
from fewview.selection.rollout import State

SECONDS = 0.75  # for each figure; the benchmarks measure for longer
LATENCY_SAMPLES = 9


class Flops:
    """Of one sample, by the number of views that it takes."""

    def __init__(self, shop: Workshop, model: Model) -> None:
        self.model, self.device = model, shop.device
        view = shop.task.inputs.view(np.zeros(shop.manifest.size, np.uint8), 0)
        views = shop.device.tensors({name: array[None] for name, array in view.items()})
        self.view = count_flops(lambda: model.network.encode(views, self._state(1).cameras[0]))

    def _state(self, views: int) -> State:
        cameras = torch.arange(views, device=self.device.where)[None]
        features = torch.zeros(1, views, *self.model.network.feature_shape, device=self.device.where)
        return State(cameras[:, 0], cameras >= 0, cameras, cameras >= 0, features)

    def _head(self, views: int) -> int:
        state = self._state(views)
        return count_flops(lambda: self.model.network.answer(state.features, state.cameras, state.mask))

    def _selector(self, views: int) -> int:
        return count_flops(lambda: self.model.policy.values(self._state(views)))

    def mean(self, views: np.ndarray, strategy: Strategy) -> dict[str, float]:
        """Over episodes that took these numbers of views."""
        counts, sizes = np.unique(views, return_counts=True)
        parts = []
        for count in counts.tolist():
            # The policy is asked after every view but the last that is allowed.
            asked = range(1, min(count + 1, strategy.views or 0))
            heads = [count, *asked] if strategy.confidence is not None else [count]
            parts.append((count * self.view, sum(map(self._head, heads)), sum(map(self._selector, asked))))
        means = np.average(parts, axis=0, weights=sizes).tolist()
        return dict(zip(("backbone", "head", "selector"), means, strict=True))


def cost_table(study: Study) -> dict[str, Any]:
    shop, device = study.shop, study.shop.device
    order = list(dict.fromkeys([*study.first_cameras(), *shop.samples.in_use]))
    every = Strategy(order, None, shop.task.thresholds[study.thresholds["all"]])
    strategies = {"all": every}
    if "selector" in study.outcomes:
        threshold = shop.task.thresholds[study.thresholds["selector"]]
        strategies["selector"] = few = Strategy(order, shop.recipe.views, threshold)
        if study.adaptive:
            stopping = study.adaptive.stopping
            strategies["adaptive"] = replace(few, views=stopping.most_views, confidence=stopping.confidence)

    flops, model = (
        Flops(shop, study.subject.model),
        for_prediction(study.subject.model, shop.task, device, "torch"),
    )
    # Shuffled, since a short timing would otherwise see only the first class.
    footage = store_footage(
        shop.store, shop.manifest, np.random.default_rng(0).permutation(study.scorer.rows)
    )
    rows = []
    for policy, strategy in strategies.items():
        outcomes, engine = study.outcomes[policy], Engine(shop.task, model, device, strategy)
        row = {"network": study.name, "policy": policy, "views": outcomes.mean_views}
        counted = flops.mean(outcomes.views[outcomes.played], strategy)
        rows.append(row | {"flops": counted} | measure_speed(engine, footage, SECONDS))
    where = (
        torch.cuda.get_device_name(device.where)
        if device.where.type == "cuda"
        else f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
    )
    return {"device": f"{where}, {str(device.dtype).removeprefix('torch.')}", "rows": rows}


def measure_speed(engine: Engine, footage: Footage, seconds: float) -> dict[str, float]:
    """Samples a second in a stream, and the median time of a lone one. Both count reading and decoding."""
    samples = map(footage.sample, itertools.cycle(range(footage.count)))

    def timed(count: int) -> float:
        start = time.perf_counter()
        list(engine.run(itertools.islice(samples, count)))
        return time.perf_counter() - start

    timed(1)  # a network is compiled for each shape that it meets
    alone = [timed(1)]
    while len(alone) < LATENCY_SAMPLES and sum(alone) < seconds / 2:
        alone.append(timed(1))
    # Whole batches, as in a long stream.
    group = max(engine.batch // (engine.strategy.views or len(engine.strategy.order)), 1)
    count = group * max(round(seconds / timed(group)), 1)
    return {"samples_per_second": count / timed(count), "latency_ms": 1000 * statistics.median(alone)}
