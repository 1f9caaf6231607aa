"""Which option values to try: a full grid, or Optuna's suggestions within a seeded budget."""

import math
from collections.abc import Generator
from itertools import product
from typing import Any

from benchbox.schemas.run_record import OptionValues
from benchbox.schemas.suite import Range, TuningSettings
from benchbox.suite.configs import SearchSpace

#: Yields batches of trials, and last an empty one. It is sent each trial's objectives, in which
#: higher is better, or None for a failed trial.
type Search = Generator[list[OptionValues], list[list[float] | None]]

# Fixed, so that the trials do not depend on the concurrency.
BATCH_SIZE = 4
EDGE_SHARE = 0.05


def start_search(space: SearchSpace, settings: TuningSettings, objective_count: int = 1) -> Search:
    grids = {name: values for name, values in space.items() if isinstance(values, list)}
    if len(grids) == len(space):
        yield [dict(zip(grids, values, strict=True)) for values in product(*grids.values())]
    else:
        yield from _search_with_optuna(space, settings, objective_count)
    yield []


def is_on_edge(value: Any, space: list[Any] | Range) -> bool:
    if isinstance(space, list):
        is_numeric = len(space) > 1 and all(type(each) in {int, float} for each in space)
        return is_numeric and value in {min(space), max(space)}
    low, high, chosen = map(math.log if space.log else float, (space.low, space.high, value))
    return not EDGE_SHARE < (chosen - low) / (high - low) < 1 - EDGE_SHARE


def _search_with_optuna(
    space: SearchSpace, settings: TuningSettings, objective_count: int
) -> Search:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=settings.seed, n_startup_trials=2 * BATCH_SIZE)
    study = optuna.create_study(directions=["maximize"] * objective_count, sampler=sampler)
    for start in range(0, settings.trials, BATCH_SIZE):
        trials = [study.ask() for _ in range(min(BATCH_SIZE, settings.trials - start))]
        scores = yield [{n: _suggest_value(trial, n, space[n]) for n in space} for trial in trials]
        for trial, score in zip(trials, scores, strict=True):
            study.tell(trial, score, optuna.trial.TrialState.FAIL if score is None else None)


def _suggest_value(trial: Any, name: str, space: list[Any] | Range) -> Any:
    if isinstance(space, list):
        return space[trial.suggest_categorical(name, range(len(space)))]
    if isinstance(space.low, int) and isinstance(space.high, int):
        return trial.suggest_int(name, space.low, space.high, log=space.log)
    # Three digits keep the value readable, and the same on every processor.
    rounded = float(f"{trial.suggest_float(name, space.low, space.high, log=space.log):.3g}")
    return min(max(rounded, space.low), space.high)
