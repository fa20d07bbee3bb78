"""What a sweep file may say."""

import itertools
import json
import math
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, field_validator, model_validator

VARIANT = "variant"
MAX_TRIALS = 10_000

Setting = dict[str, Any]
"""One value for each swept key, and under VARIANT the variant's name."""


def setting_key(setting: Setting) -> str:
    return json.dumps(setting, sort_keys=True, default=str)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Space(_Strict):
    """Where a searched key's values come from. Both ends of a range are included."""

    uniform: tuple[float, float] | None = None
    loguniform: tuple[float, float] | None = None
    integer: tuple[int, int] | None = None
    choice: list[Any] | None = Field(default=None, min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            raise ValueError("give a space, such as {uniform: [0.01, 0.2]} or {choice: [a, b]}")
        names = {name: str(name).lower().replace("-", "").replace("_", "") for name in given}
        return {"integer" if names[name] == "int" else names[name]: given[name] for name in given}

    @model_validator(mode="after")
    def _one_rising_kind(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of uniform, loguniform, integer and choice")
        if not self.choice and self.extremes[0] >= self.extremes[1]:
            raise ValueError("give the lower end first")
        if self.loguniform and self.loguniform[0] <= 0:
            raise ValueError("both ends of loguniform must be above 0")
        return self

    @property
    def extremes(self) -> list[Any]:
        """The ends of the range, or every choice: if these are valid, so is any sample."""
        return list(self.uniform or self.loguniform or self.integer or self.choice or ())

    def holds(self, value: Any) -> bool:
        if self.choice:
            return value in self.choice
        low, high = self.extremes
        return isinstance(value, int if self.integer else int | float) and low <= value <= high


class Resources(_Strict):
    workers: int = Field(default=1, ge=1)
    """Training workers of a trial; more than one makes the trial a Ray Train run."""
    cpus: int | None = Field(default=None, ge=1)
    """For each worker. By default the cluster's CPUs are shared out among the trials."""
    gpus: float | None = Field(default=None, ge=0, le=1)
    """For each worker; may be a fraction. By default one, where the cluster has any."""


class Objective(_Strict):
    """The row of a trial's results whose validation score ranks it. By default its last stage's own."""

    network: str | None = None
    policy: str | None = None


class SweepSpec(_Strict):
    recipe: str | None = None
    set: dict[str, Any] = {}
    """Changes for every trial."""
    variants: dict[str, dict[str, Any]] = {}
    """Named changes, tried one at a time. The first is the base."""
    grid: dict[str, list[Any]] = {}
    search: dict[str, Space] = {}
    samples: int = Field(default=8, ge=1)
    """Points of `search` for each variant and grid combination."""
    seeds: int | list[NonNegativeInt] = 1
    """How many seeds, counting up from the recipe's, or which."""
    asha: bool = False
    resources: Resources = Resources()
    objective: Objective = Objective()

    @field_validator("grid")
    @classmethod
    def _distinct(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for key, values in grid.items():
            if not values or len({setting_key({key: value}) for value in values}) < len(values):
                raise ValueError(f"{key} needs one or more values, each given once")
        return grid

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        seeds = self.seeds
        if self.seed_count < 1 or (isinstance(seeds, list) and len({*seeds}) < len(seeds)):
            raise ValueError("seeds is a count of 1 or more, or a list of different seeds")
        if "samples" in self.model_fields_set and not self.search:
            raise ValueError("samples counts the points of a search, and there is no search")
        swept = self.recipe_keys
        if "seed" in swept:
            raise ValueError("repeat each setting with `seeds: N` instead of sweeping seed")
        if twice := [key for key in swept if swept.count(key) > 1]:
            raise ValueError(f"{twice[0]} is in more than one of variants, grid and search")
        if self.trial_count > MAX_TRIALS:
            raise ValueError(f"{self.trial_count:,} trials are more than the limit of {MAX_TRIALS:,}")
        return self

    @property
    def keys(self) -> list[str]:
        """The keys of each setting, in the order of the table's columns."""
        return [VARIANT] * bool(self.variants) + [*self.grid, *self.search]

    @property
    def recipe_keys(self) -> list[str]:
        """The recipe's keys that differ between trials."""
        varied = {key: None for changes in self.variants.values() for key in changes}
        return [*varied, *self.grid, *self.search]

    @property
    def seed_count(self) -> int:
        return self.seeds if isinstance(self.seeds, int) else len(self.seeds)

    @property
    def trial_count(self) -> int:
        cells = math.prod(map(len, self._axes().values()))
        return cells * self.seed_count * (self.samples if self.search else 1)

    def seed_list(self, first: int) -> list[int]:
        return list(range(first, first + self.seeds)) if isinstance(self.seeds, int) else self.seeds

    def cells(self) -> list[Setting]:
        """Every combination of variant and grid values. A search adds its samples to each."""
        axes = self._axes()
        return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]

    def cell_of(self, setting: Setting) -> Setting:
        return {key: value for key, value in setting.items() if key not in self.search}

    def changes(self, setting: Setting) -> dict[str, Any]:
        """What a setting changes in the base recipe."""
        varied = self.variants[setting[VARIANT]] if self.variants else {}
        return varied | {key: value for key, value in setting.items() if key != VARIANT}

    def _axes(self) -> dict[str, list[Any]]:
        return ({VARIANT: list(self.variants)} if self.variants else {}) | self.grid
