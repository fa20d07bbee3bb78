"""Selective view pipelining (the paper's Fig. 1c).

Samples enter in small batches of episodes. The views that they ask for join one queue and are read by other
threads, while the network takes full batches from its front. So a batch mixes samples at different steps, and
the batches are the same however the threads are timed.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from fewview.prediction.engine import Engine
from fewview.prediction.episodes import Episode, EpisodeBatch, PredictionRow
from fewview.prediction.samples import Sample
from fewview.tasks.inputs import Arrays
from fewview_base.errors import failure_reason

GPU_READERS = 8
ReadViews = dict[int, Arrays | str]
"""By camera, the view or why there is none."""


def predict_samples(engine: Engine, samples: Iterable[Sample]) -> Iterator[PredictionRow]:
    """A row for each sample, in order, as soon as it is known."""
    threads = GPU_READERS if engine.device.where.type == "cuda" else torch.get_num_threads()
    readers = ThreadPoolExecutor(threads)
    try:
        yield from Pipeline(engine, readers).run(iter(samples))
    finally:
        readers.shutdown(cancel_futures=True)


class Pipeline:
    def __init__(self, engine: Engine, readers: ThreadPoolExecutor) -> None:
        self.engine, self.batch, self.readers = engine, engine.batch, readers
        # An episode batch asks for about half of the network's batch in each step.
        self.group = max(1, self.batch // (2 * (1 if engine.strategy.views else len(engine.strategy.order))))
        self._queue: deque[tuple[EpisodeBatch, Episode, int, Future[ReadViews]]] = deque()

    def run(self, samples: Iterator[Sample]) -> Iterator[PredictionRow]:
        """Rows in the samples' order."""
        groups: deque[EpisodeBatch] = deque()
        while True:
            # The mode is left before each yield, so that it does not affect the caller's code.
            with self.engine.mode():
                # One batch for the network, and the next ones for the readers meanwhile.
                while len(self._queue) < 3 * self.batch and (new := [*itertools.islice(samples, self.group)]):
                    groups.append(EpisodeBatch(self.engine, new))
                    self._ask(groups[-1])
                self._compute()
            while groups and not groups[0].waiting:
                yield from (episode.row() for episode in groups.popleft().episodes)
            if not groups and not new:
                return

    def _ask(self, group: EpisodeBatch) -> None:
        for _, pairs in itertools.groupby(group.advance(), lambda pair: id(pair[0])):
            episodes, cameras = zip(*pairs, strict=True)
            if episodes[0].sample.threaded:
                views = self.readers.submit(self._read, episodes[0].sample, cameras)
            else:
                views = Future()
                views.set_result(self._read(episodes[0].sample, cameras))
            self._queue.extend((group, episodes[0], camera, views) for camera in cameras)

    def _read(self, sample: Sample, cameras: Iterable[int]) -> ReadViews:
        views: ReadViews = {}
        for camera in cameras:
            try:
                views[camera] = self.engine.read(sample, camera)
            except Exception as error:  # A camera's driver or a file reader may raise anything.
                views[camera] = failure_reason(error)
        return views

    def _compute(self) -> None:
        groups, places = [], []
        views: list[Arrays] = []
        while self._queue and len(views) < self.batch:
            group, episode, camera, future = self._queue.popleft()
            groups.append(group)
            if isinstance(view := future.result().pop(camera), str):
                episode.failures[camera] = view
                episode.usable.remove(camera)
            else:
                places.append((episode, camera))
                views.append(view)
        if views:
            encoded = self.engine.encode(views, [camera for _, camera in places])
            for (episode, camera), features in zip(places, encoded, strict=True):
                episode.features[camera] = features
        for group in groups:
            group.waiting -= 1
            if not group.waiting:
                self._ask(group)
