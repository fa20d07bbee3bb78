"""A trial, what came of it, and what a trial's function is given."""

from collections.abc import Callable
from typing import Any, Literal, Protocol

from pydantic import BaseModel, ConfigDict

from fewview_tune.spec import Setting


class Trial(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    """Equal for trials that compute the same thing, so that it is computed once."""
    setting: Setting
    seed: int
    views: int
    """Trials compete only with those that use as many views."""
    shared: str | None = None
    """Names a first stage that other trials have too. One trial computes it while those wait."""


class Outcome(BaseModel):
    status: Literal["done", "failed", "stopped"]
    error: str | None = None
    seconds: float | None = None
    version: str = "0.1.0"
    """Of the program that ran it. The first one recorded none."""
    results: list[dict[str, Any]] = []
    """Rows of at least network, policy, views, score and validation."""
    objective: dict[str, Any] = {}
    """The one of those rows that stands for the trial."""

    @property
    def merit(self) -> float:
        """What ranks it. An objective that weighs its score against a cost brings a merit of its own."""
        return float(self.objective.get("merit", self.objective["validation"]))


class Reporter(Protocol):
    def validated(self, stage: str, share: float, score: float) -> None:
        """Validation's score after this share of the stage. Does not return if the trial is stopped."""

    def shared_is_ready(self) -> None:
        """Lets the trials start that wait for the same first stage."""


TrialFunction = Callable[[Reporter], Outcome]
"""What runs on the cluster for one trial. It must pickle, and go on from its checkpoint when run again."""
