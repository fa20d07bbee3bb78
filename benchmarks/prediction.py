"""The predictor with few views against all views, and against other ways to run the same views.

    python benchmarks/prediction.py STORE [--recipe detect] [--views 3] [--peers] [--backend torch]

The network is untrained, which changes no timing. Every figure counts reading and decoding. The contenders
take turns, and each one's fastest round counts.
"""

import argparse
import itertools
import os
import time
from collections.abc import Callable

import numpy as np
import torch

from fewview.config.loading import load_recipe
from fewview.evaluation.cost import Flops
from fewview.modeling.folding import for_inference
from fewview.prediction.backends import for_prediction, import_openvino
from fewview.prediction.engine import Engine, Strategy
from fewview.prediction.export import EncoderGraph, onnx_graph
from fewview.prediction.pipeline import predict_samples
from fewview.prediction.samples import store_samples
from fewview.runs.context import RunContext
from fewview.runs.models import Model
from fewview_data.store import Store

Work = Callable[[], int]
"""Gives the number of samples that it answered."""
PEER_SAMPLES = 4  # in a batch


def ours(context: RunContext, model: Model, strategy: Strategy, rows: np.ndarray, batch: int | None) -> Work:
    engine = Engine(context.task, model, context.device, strategy, batch)
    source = store_samples(context.store, context.manifest, rows)
    return lambda: len(list(predict_samples(engine, map(source.sample, range(source.count)))))


def peers(context: RunContext, model: Model, rows: np.ndarray, views: int) -> dict[str, Work]:
    """They are told which views to take, so they run no selector."""
    network, cameras = model.network, np.arange(views)

    def batches(size: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.repeat(part, views), np.tile(cameras, len(part))) for part in rows.reshape(-1, size)]

    def answer(features: np.ndarray | torch.Tensor) -> None:
        seen = torch.as_tensor(features).unflatten(0, (-1, views))
        taken = torch.from_numpy(cameras).expand(len(seen), -1)
        context.task.decode(network.answer(seen, taken, taken >= 0), 0.4)

    def loop(encode: Callable, size: int) -> Work:
        @torch.no_grad()
        def work() -> int:
            for some_rows, some_cameras in batches(size):
                answer(encode(context.samples.views(some_rows, some_cameras)["images"], some_cameras))
            return len(rows)

        return work

    plain = context.task.build_network(pretrained=False).eval()

    def with_torch(images: np.ndarray, _: np.ndarray) -> torch.Tensor:
        return plain.backbone(plain.normalise(torch.from_numpy(images)).contiguous())

    encoder = EncoderGraph(context.task, for_inference(network, torch.float32))
    example = {"images": torch.zeros(2, *encoder.image_shape).byte(), "cameras": torch.zeros(2).long()}
    graph = onnx_graph(encoder, example, "features", free_axes=1)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    session, openvino = onnxruntime.InferenceSession(graph), import_openvino()
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(graph), "CPU")
    streams = core.compile_model(core.read_model(graph), "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"})
    queue, found = openvino.AsyncInferQueue(streams), []
    queue.set_callback(lambda request, _: found.append(request.get_output_tensor().data.copy()))

    @torch.no_grad()
    def with_streams() -> int:
        for some_rows, some_cameras in batches(1):
            queue.start_async([context.samples.views(some_rows, some_cameras)["images"], some_cameras])
        queue.wait_all()
        while found:
            answer(found.pop())
        return len(rows)

    return {
        "PyTorch float32, a sample at a time": loop(with_torch, 1),
        f"PyTorch float32, {PEER_SAMPLES} at a time": loop(with_torch, PEER_SAMPLES),
        "ONNX Runtime": loop(
            lambda images, c: session.run(None, {"images": images, "cameras": c})[0], PEER_SAMPLES
        ),
        "OpenVINO": loop(lambda images, c: compiled([images, c])[0], PEER_SAMPLES),
        "OpenVINO, asynchronous streams": with_streams,
    }


def rates(contenders: dict[str, Work], rounds: int) -> dict[str, float]:
    best = dict.fromkeys(contenders, 0.0)
    for _, (name, work) in itertools.product(range(rounds), contenders.items()):
        time.sleep(0.05)  # the last one's threads stop spinning
        start = time.perf_counter()
        best[name] = max(best[name], work() / (time.perf_counter() - start))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("--recipe", default="classify")
    parser.add_argument("--views", type=int, default=2)
    parser.add_argument(
        "--images", type=int, default=120, help="about how many each contender gets in a round"
    )
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--backend", action="append", choices=["torch", "openvino"])
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--peers", action="store_true", help="for classification")
    options = parser.parse_args()
    store, views = Store.open(options.store), options.views
    context = RunContext(load_recipe(options.recipe, {"precision": options.precision}), store.manifest, store)
    network = context.models.new_network(pretrained=False).eval()
    model = Model(network, context.models.new_selector(network).eval())
    order = list(range(store.manifest.camera_count))
    few, every = Strategy(order, views, 0.4), Strategy(order, None, 0.4)

    def rows(images: int, each: int, multiple: int = 1) -> np.ndarray:
        return np.arange(max(round(images / each / multiple), 1) * multiple) % len(store)

    contenders, backends = {}, options.backend or ["torch", "openvino"]
    for backend in backends:
        fast = for_prediction(model, context.task, context.device, backend)
        contenders[f"ours on {backend}"] = ours(
            context, fast, few, rows(options.images, views), options.batch
        )
        contenders[f"all views on {backend}"] = ours(
            context, fast, every, rows(options.images, len(order)), options.batch
        )
    others = (
        peers(context, model, rows(options.images // 2, views, PEER_SAMPLES), views) if options.peers else {}
    )
    found = rates(contenders | others, options.rounds)

    flops = Flops(context.task, model, context.device)
    counted = [
        sum(flops.mean(np.array([n]), each).values()) for n, each in ((len(order), every), (views, few))
    ]
    print(f"{store.manifest.size}, {context.device.dtype}, {torch.get_num_threads()} threads")
    for backend in backends:
        rate, whole = found[f"ours on {backend}"], found[f"all views on {backend}"]
        print(
            f"{backend}: {rate:.2f} samples/s with {views} views, {whole:.2f} with {len(order)}: "
            f"{rate / whole:.2f}x, which is {rate / whole * counted[1] / counted[0]:.0%} of the FLOPs' "
            f"{counted[0] / counted[1]:.2f}x"
        )
    for name in others:
        ratios = ", ".join(f"{found[f'ours on {each}'] / found[name]:.2f}x on {each}" for each in backends)
        print(f"{name}: {found[name]:.2f} samples/s; ours is {ratios}")


if __name__ == "__main__":
    main()
