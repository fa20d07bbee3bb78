"""Samples that take the rollout's steps together, and carry on when a camera fails."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from fewview.prediction.samples import Sample
from fewview.selection.rollout import STOP, State

if TYPE_CHECKING:
    from fewview.prediction.engine import Engine

Row = dict[str, Any]
"""`sample`, `cameras` and the task's prediction; `failed_cameras` if any failed; or else `error`."""


@dataclass
class Member:
    sample: Sample
    usable: list[int]
    features: dict[int, Tensor] = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
    answer: Row | None = None

    def row(self) -> Row:
        row: Row = {"sample": self.sample.name}
        if self.answer is None:
            causes = "; ".join(list(dict.fromkeys(self.failures.values()))[:3])
            return row | {"error": self.sample.problem or causes or "it has no image from a camera in use"}
        failed = [{"camera": camera, "reason": reason} for camera, reason in self.failures.items()]
        return row | self.answer | ({"failed_cameras": failed} if failed else {})


class Cohort:
    def __init__(self, engine: "Engine", samples: Iterable[Sample]) -> None:
        self.engine, self.members = engine, [Member(sample, engine.usable(sample)) for sample in samples]
        self.waiting = 0
        self._work = self._play()

    def advance(self) -> list[tuple[Member, int]]:
        """Go on until more views are needed, and give those. None are needed once all are answered."""
        wanted = next(self._work, [])
        self.waiting = len(wanted)
        return wanted

    def _play(self) -> Iterator[list[tuple[Member, int]]]:
        # When a camera fails, the episodes start again without it. Features are kept, so that costs only the
        # selector, and the answer is the one that the sample would get had the camera been shut off.
        while members := [member for member in self.members if member.usable]:
            episodes = self.engine.start([member.usable for member in members])
            rows, cameras = next(episodes)
            while True:
                pairs = list(zip([members[row] for row in rows.tolist()], cameras.tolist(), strict=True))
                if new := [(member, camera) for member, camera in pairs if camera not in member.features]:
                    yield new
                if any(camera in member.failures for member, camera in pairs):
                    break
                features = torch.stack([member.features[camera] for member, camera in pairs])
                try:
                    rows, cameras = episodes.send(features)
                except StopIteration as end:
                    return self._finish(members, end.value)

    def _finish(self, members: list[Member], state: State) -> None:
        taken = state.cameras.masked_fill(~state.mask, STOP).tolist()
        for member, cameras, prediction in zip(members, taken, self.engine.answer(state), strict=True):
            member.answer = {"cameras": [camera for camera in cameras if camera != STOP]} | prediction
            member.features.clear()
