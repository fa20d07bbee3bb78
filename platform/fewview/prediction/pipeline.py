"""Selective view pipelining (the paper's Fig. 1c).

Samples enter in small cohorts, each of which plays the rollout's `steps`. The views that they ask for join
one queue and are read by other threads, while the network takes full batches from its front. So a batch mixes
samples at different steps, and the batches are the same however the threads are timed.
"""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from fewview.prediction.episodes import Cohort, Member, Row
from fewview.prediction.samples import Sample
from fewview.tasks.inputs import Arrays
from fewview_base.errors import failure_reason

if TYPE_CHECKING:
    from fewview.prediction.engine import Engine

Views = dict[int, Arrays | str]
"""By camera, the view or why there is none."""


class Pipeline:
    """One pass over some samples. `batch` views go through the network at once."""

    def __init__(self, engine: "Engine", batch: int, cohort: int, readers: ThreadPoolExecutor) -> None:
        self.engine, self.batch, self.cohort, self.readers = engine, batch, cohort, readers
        self._queue: deque[tuple[Cohort, Member, int, Future[Views]]] = deque()

    def run(self, samples: Iterator[Sample]) -> Iterator[Row]:
        """Rows in the samples' order."""
        cohorts: deque[Cohort] = deque()
        while True:
            with self.engine.mode():  # left before each yield, so that it does not reach the caller's code
                # One batch for the network, and the next ones for the readers meanwhile.
                while len(self._queue) < 3 * self.batch and (
                    new := [*itertools.islice(samples, self.cohort)]
                ):
                    cohorts.append(Cohort(self.engine, new))
                    self._ask(cohorts[-1])
                self._compute()
            while cohorts and not cohorts[0].waiting:
                yield from (member.row() for member in cohorts.popleft().members)
            if not cohorts and not new:
                return

    def _ask(self, cohort: Cohort) -> None:
        for _, pairs in itertools.groupby(cohort.advance(), lambda pair: id(pair[0])):
            members, cameras = zip(*pairs, strict=True)
            if members[0].sample.threaded:
                views = self.readers.submit(self._read, members[0].sample, cameras)
            else:
                views = Future()
                views.set_result(self._read(members[0].sample, cameras))
            self._queue.extend((cohort, members[0], camera, views) for camera in cameras)

    def _read(self, sample: Sample, cameras: Iterable[int]) -> Views:
        views: Views = {}
        for camera in cameras:
            try:
                views[camera] = self.engine.read(sample, camera)
            except Exception as error:  # a camera's driver, or a reader of others' files, may raise anything
                views[camera] = failure_reason(error)
        return views

    def _compute(self) -> None:
        cohorts, places = [], []
        views: list[Arrays] = []
        while self._queue and len(views) < self.batch:
            cohort, member, camera, future = self._queue.popleft()
            cohorts.append(cohort)
            if isinstance(view := future.result().pop(camera), str):
                member.failures[camera] = view
                member.usable.remove(camera)
            else:
                places.append((member, camera))
                views.append(view)
        if views:
            encoded = self.engine.encode(views, [camera for _, camera in places])
            for (member, camera), features in zip(places, encoded, strict=True):
                member.features[camera] = features
        for cohort in cohorts:
            cohort.waiting -= 1
            if not cohort.waiting:
                self._ask(cohort)
