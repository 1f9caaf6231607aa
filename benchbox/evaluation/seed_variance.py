"""How many fits a test needs, and the variance of a difference over their seeds.

A pool is a set of systems that differ only in signal or features. Their seed variances differ by
orders of magnitude, so they share only the ratio of seed variance to user-seed interaction.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchbox.evaluation.paired_tests import estimate_differences
from benchbox.evaluation.samples import Metrics, Sample
from benchbox.evaluation.variance import Variance, add_variances, estimate_mean_variance

MIN_FITS, MIN_POOLED_FITS, MIN_POOL_SIZE = 3, 2, 4


class SeedEffect(NamedTuple):
    """How the seed affects one system's value of one metric."""

    #: The mean over seeds.
    value: float
    #: The variance of that mean.
    variance: Variance
    #: What the interaction alone would make that variance. Only measured for two seeds.
    interaction: float = 0.0


def count_required_fits(pool_size: int) -> int:
    """Return the number of seeds that a tested, seed-dependent system needs."""
    return MIN_POOLED_FITS if pool_size >= MIN_POOL_SIZE else MIN_FITS


def estimate_seed_effects(sample: Sample, metrics: Metrics) -> dict[str, SeedEffect]:
    """Return each metric's mean and variance over the sample's seeds."""
    effects = {}
    for label, metric in metrics.items():
        values = sample.compute_seed_values(metric)
        effects[label] = SeedEffect(float(values.mean()), estimate_mean_variance(values))
    if sample.seed_count == MIN_POOLED_FITS:
        differences = estimate_differences(
            sample.select_seeds([0]), sample.select_seeds([1]), metrics
        )
        for label, difference in differences.items():
            if not isinstance(difference, str):
                interaction = difference.components.users.value / 4
                effects[label] = effects[label]._replace(interaction=interaction)
    return effects


def pool_seed_variance(effect: SeedEffect, pool: Sequence[SeedEffect]) -> Variance:
    """Return a system's seed variance. `pool` has one effect per distinct fit, its own included."""
    ratios = [each.variance.value / each.interaction for each in pool if each.interaction]
    if not effect.interaction or not ratios:
        return effect.variance
    # A system that is less stable than its pool keeps its own variance.
    pooled = float(np.mean(ratios)) * effect.interaction
    return Variance(max(effect.variance.value, pooled), len(ratios))


def add_seed_variances(candidate: Variance, baseline: Variance, is_pooled: bool) -> Variance:
    """Return a difference's seed variance. Pooled estimates share their degrees of freedom."""
    total = add_variances(candidate, baseline)
    limit = max(candidate.degrees, baseline.degrees) if is_pooled else total.degrees
    return Variance(total.value, min(total.degrees, limit))
