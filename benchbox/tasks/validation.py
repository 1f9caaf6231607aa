"""`Training.validate`: scores on the validation set, recorded so that a refit can replay them."""

import math
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from benchbox.contracts.training import Model, Validate
from benchbox.evaluation.evaluator import average_by_user, compute_mean
from benchbox.schemas.suite import VALIDATION_METRIC
from benchbox.splitting.split import Split
from benchbox.suite.configs import PluginConfig
from benchbox.tasks.queries import get_queries
from benchbox.tasks.scoring import compute_metric, create_evaluator
from benchbox.tasks.source import DataSource


def create_validator(source: DataSource, split: Split, history: list[float]) -> Validate:
    """Return a validator that appends each of its scores to `history`."""

    @cache
    def create_scorer(sample_size: int | None) -> Callable[[Model], float]:
        queries = get_queries(source, split, "validation")
        evaluator = create_evaluator(source, split, "validation")
        metric = PluginConfig(source.registry.get("metric", VALIDATION_METRIC))
        rng = np.random.default_rng(split.protocol.seeds[0])
        rows = np.sort(rng.permutation(np.flatnonzero(evaluator.data.truth_sizes))[:sample_size])

        def score_model(model: Model) -> float:
            ranking = evaluator.create_ranking(queries.rank_items(model, 10, rows).items, rows)
            history.append(compute_mean(average_by_user(compute_metric(metric, ranking), ranking)))
            return history[-1]

        return score_model

    return lambda model, sample=None: create_scorer(sample)(model)


def replay_history(get_history: Callable[[], list[float]]) -> Validate:
    """Return a validator that repeats the scores of the fit without the validation set.

    A refit trains on the validation set, so it cannot be scored there. Given the same scores, a
    recommender stops after, and keeps, the same epoch. Later calls never show an improvement.
    """

    def iterate_scores() -> Iterator[float]:
        yield from get_history()

    scores = iterate_scores()
    return lambda model, sample=None: next(scores, -math.inf)
