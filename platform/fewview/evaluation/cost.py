"""What a sample costs with all views and with few (the paper's Table 3): FLOPs and measured speed."""

import itertools
import statistics
import time
from dataclasses import replace

import numpy as np
import torch

from fewview.evaluation.evaluator import Evaluation
from fewview.modeling.flops import count_flops
from fewview.prediction.backends import for_prediction
from fewview.prediction.engine import Engine, Strategy
from fewview.prediction.pipeline import predict_samples
from fewview.prediction.samples import SampleSource, store_samples
from fewview.runs.models import Model
from fewview.runs.run import Findings
from fewview.runtime.device import Device
from fewview.selection.policies import Stopping
from fewview.selection.rollout import State
from fewview.tasks.base import Task
from fewview.tasks.inputs import stack_views

SECONDS = 0.75  # Each figure is measured for this long. The benchmarks measure for longer.
LATENCY_SAMPLES = 9


class Flops:
    """Of one sample, by the number of views that it takes."""

    def __init__(self, task: Task, model: Model, device: Device) -> None:
        self.task, self.model, self.device = task, model, device
        views = device.tensors(stack_views([task.inputs.view(np.zeros(task.manifest.size, np.uint8), 0)]))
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
            heads = [count, *asked] if strategy.confidence is not None and self.task.confidence else [count]
            parts.append((count * self.view, sum(map(self._head, heads)), sum(map(self._selector, asked))))
        means = np.average(parts, axis=0, weights=sizes).tolist()
        return dict(zip(("backbone", "head", "selector"), means, strict=True))


def measure_cost(evaluation: Evaluation) -> Findings:
    task, network = evaluation.task, evaluation.shipped
    if "cost" not in task.recipe.studies or not evaluation.folder:
        return {}
    scorer, device = network.test.scorer, network.test.scorer.device
    order = list(dict.fromkeys([*network.first_cameras(), *scorer.samples.in_use]))
    strategies = {"all": Strategy(order, None, task.thresholds[network.thresholds["all"]])}
    if "selector" in network.test.scores:
        few = Strategy(order, task.recipe.views, task.thresholds[network.thresholds["selector"]])
        strategies["selector"] = few
        if adaptive := evaluation.findings["networks"][network.name].get("adaptive"):
            stopping = Stopping(**adaptive["stopping"])
            strategies["adaptive"] = replace(few, views=stopping.most_views, confidence=stopping.confidence)

    flops = Flops(task, network.test.model, device)
    model = for_prediction(network.test.model, task, device, "torch")
    # The rows are shuffled, since a short timing would otherwise see only the first class.
    shuffled = np.random.default_rng(0).permutation(scorer.rows)
    source, rows = store_samples(scorer.samples.store, task.manifest, shuffled), []
    for policy, strategy in strategies.items():
        scores, engine = network.test.scores[policy], Engine(task, model, device, strategy)
        row = {"network": network.name, "policy": policy, "views": scores.mean_views}
        counted = flops.mean(scores.views[scores.played], strategy)
        rows.append(row | {"flops": counted} | measure_speed(engine, source, SECONDS))
    return {"cost": {"device": str(device), "rows": rows}}


def measure_speed(engine: Engine, source: SampleSource, seconds: float) -> dict[str, float]:
    """Samples a second in a stream, and the median time of a lone one. Both count reading and decoding."""
    samples = map(source.sample, itertools.cycle(range(source.count)))

    def timed(count: int) -> float:
        start = time.perf_counter()
        list(predict_samples(engine, itertools.islice(samples, count)))
        return time.perf_counter() - start

    timed(1)  # This call is not timed, since a network is compiled for each new shape.
    alone = [timed(1)]
    while len(alone) < LATENCY_SAMPLES and sum(alone) < seconds / 2:
        alone.append(timed(1))
    # Whole batches, as in a long stream.
    group = max(engine.batch // (engine.strategy.views or len(engine.strategy.order)), 1)
    count = group * max(round(seconds / timed(group)), 1)
    return {"samples_per_second": count / timed(count), "latency_ms": 1000 * statistics.median(alone)}
