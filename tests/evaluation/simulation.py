"""Simulated users and fits with known effects, and the steps of a test as the runner takes them."""

from dataclasses import fields

import numpy as np

from benchbox.contracts.ranking import EvaluationData, Ranking
from benchbox.evaluation.paired_tests import estimate_differences
from benchbox.evaluation.samples import Sample
from benchbox.evaluation.seed_variance import (
    add_seed_variances,
    estimate_seed_effects,
    pool_seed_variance,
)
from benchbox_builtin.metrics.accuracy import compute_precision
from benchbox_builtin.metrics.exposure import compute_coverage

USER_COUNT, ITEM_COUNT, K = 120, 400, 3
METRICS = {"precision": compute_precision, "coverage": compute_coverage}
PER_USER = {"precision": compute_precision}


def build_ranking(hits, items=None, signal=None):
    """Every row has ground truth, and each of its positions has its own test pair."""
    hits = np.asarray(hits, bool).reshape(len(hits), -1)
    positions = np.arange(hits.size).reshape(hits.shape)
    values = {
        "row_users": np.arange(len(hits)),
        "truth_sizes": np.full(len(hits), K),
        "popularity": np.ones(ITEM_COUNT, int),
        "candidates": np.ones(ITEM_COUNT, bool),
        "signal": lambda *_: signal,
    }
    data = EvaluationData(**{each.name: values.get(each.name) for each in fields(EvaluationData)})
    items = positions % ITEM_COUNT if items is None else items
    return Ranking(data, np.arange(len(hits)), items, np.where(hits, positions, -1))


def create_ranking(data, items):
    return Ranking(data, np.arange(len(items)), items, np.full_like(items, -1))


def build_sample(*rankings):
    return Sample([rankings], [np.arange(len(rankings[0].lists))])


def draw_users(rng, count=USER_COUNT):
    """Return each user's hit probability, and the preferences that every seed tends to follow."""
    return rng.beta(2, 4, (count, 1)), rng.random((count, K))


def simulate_fit(rng, users, seed_effect=0.0, gain=0.0):
    probability, preferences = users
    quality, diversity = rng.normal(0, seed_effect, 2)
    shape = preferences.shape
    draws = np.where(rng.random(shape) < 0.3, rng.random(shape), preferences)
    items = (draws ** (3 + 5 * diversity - 5 * gain) * ITEM_COUNT).astype(int)
    return build_ranking(rng.random(shape) < probability + quality + gain, items)


def simulate_system(rng, users, seed_count, seed_effect=0.0, gain=0.0):
    return build_sample(*(simulate_fit(rng, users, seed_effect, gain) for _ in range(seed_count)))


def compute_p_values(candidate, baseline, metrics, pool=()):
    """`pool` holds the other systems of the two systems' pool."""
    effects = [estimate_seed_effects(sample, metrics) for sample in (candidate, baseline, *pool)]
    p_values = {}
    for label, difference in estimate_differences(candidate, baseline, metrics).items():
        shared = [each[label] for each in effects if pool]
        variances = (pool_seed_variance(each[label], shared) for each in effects[:2])
        p_values[label] = (
            np.nan
            if isinstance(difference, str)
            else difference.compute_p_value(add_seed_variances(*variances, bool(pool)))
        )
    return p_values
