"""Choosing a search's next point with Optuna, from nothing but the points so far."""

from collections.abc import Iterator

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from fewview_tune.spec import Setting, Space

ATTEMPTS = 200


def candidates(
    spaces: dict[str, Space], scored: list[tuple[Setting, float]], number: int, samples: int
) -> Iterator[Setting]:
    """Points for sample `number`, best guess first, since the caller may have had a point already.

    The study is rebuilt from `scored` each time, so a sweep that is run again goes on where it was.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: _distribution(space) for key, space in spaces.items()}
    study = optuna.create_study(direction="maximize")
    for point, score in scored:
        params = {
            key: space.choice.index(point[key]) if space.choice else point[key]
            for key, space in spaces.items()
        }
        study.add_trial(optuna.trial.create_trial(params=params, distributions=distributions, value=score))
    study.sampler = optuna.samplers.TPESampler(n_startup_trials=min(10, max(3, samples // 3)), seed=number)
    for _ in range(ATTEMPTS):
        params = study.ask(distributions).params
        yield {
            key: space.choice[params[key]] if space.choice else params[key] for key, space in spaces.items()
        }
        if isinstance(study.sampler, optuna.samplers.TPESampler):  # TPE would suggest the same point again.
            study.sampler = optuna.samplers.RandomSampler(seed=number)


def _distribution(space: Space) -> BaseDistribution:
    if space.choice:
        return CategoricalDistribution(range(len(space.choice)))  # Optuna's own choices cannot be lists
    if space.integer:
        return IntDistribution(*space.integer)
    return FloatDistribution(*space.extremes, log=bool(space.loguniform))
