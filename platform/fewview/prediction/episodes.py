"""Samples that take the rollout's steps together, and carry on when a camera fails."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from fewview.prediction.engine import Engine
from fewview.prediction.samples import Sample
from fewview.selection.rollout import STOP, State, Steps, restarting

PredictionRow = dict[str, Any]
"""`sample`, `cameras` and the task's prediction; `failed_cameras` if any failed; or else `error`.

A rig's rows also have `frame`, and those of its videos `time`.
"""


@dataclass
class Episode:
    sample: Sample
    usable: list[int]
    features: dict[int, Tensor] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    answer: PredictionRow | None = None

    def row(self) -> PredictionRow:
        known = {"sample": self.sample.name, "frame": self.sample.frame, "time": self.sample.time}
        row: PredictionRow = {key: value for key, value in known.items() if value is not None}
        if self.answer is None:
            causes = "; ".join(list(dict.fromkeys(self.failures.values()))[:3])
            return row | {"error": self.sample.problem or causes or "it has no image from a camera in use"}
        failed = [{"camera": camera, "reason": reason} for camera, reason in self.failures.items()]
        return row | self.answer | ({"failed_cameras": failed} if failed else {})


class EpisodeBatch:
    def __init__(self, engine: Engine, samples: Iterable[Sample]) -> None:
        self.engine, self.episodes = engine, [Episode(sample, engine.usable(sample)) for sample in samples]
        self.waiting = 0
        self._work = self._play()

    def advance(self) -> list[tuple[Episode, int]]:
        """Go on until more views are needed, and give those. None are needed once all are answered."""
        wanted = next(self._work, [])
        self.waiting = len(wanted)
        return wanted

    def _start(self) -> Steps | None:
        self._live = [episode for episode in self.episodes if episode.usable]
        return self.engine.start([episode.usable for episode in self._live]) if self._live else None

    def _play(self) -> Iterator[list[tuple[Episode, int]]]:
        # Features are kept, so a restart after a camera's failure runs only the selector again.
        steps, features = restarting(self._start), None
        while True:
            try:
                rows, cameras = steps.send(features)
            except StopIteration as end:
                return self._finish(end.value) if end.value else None
            pairs = list(zip([self._live[row] for row in rows.tolist()], cameras.tolist(), strict=True))
            if new := [(episode, camera) for episode, camera in pairs if camera not in episode.features]:
                yield new
            failed = any(camera in episode.failures for episode, camera in pairs)
            features = None if failed else torch.stack([each.features[camera] for each, camera in pairs])

    def _finish(self, state: State) -> None:
        taken = state.cameras.masked_fill(~state.mask, STOP).tolist()
        for episode, cameras, prediction in zip(self._live, taken, self.engine.answer(state), strict=True):
            episode.answer = {"cameras": [camera for camera in cameras if camera != STOP]} | prediction
            episode.features.clear()
