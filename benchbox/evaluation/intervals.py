"""Confidence intervals for any metric, or the reason why no interval would be calibrated.

A per-user metric is often skewed, so it gets a generalisation of Clopper and Pearson's interval:
each limit allows for one more user at that end of the range. An aggregate metric gets a jackknife
over groups of users, because a bootstrap would repeat users and so reduce any distinct count.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri

from benchbox.contracts.arrays import FloatArray
from benchbox.evaluation.inference import ALPHA
from benchbox.evaluation.samples import (
    Metric,
    Metrics,
    Sample,
    UserScores,
    evaluate_resamples,
    sum_by_user,
)
from benchbox.evaluation.variance import VarianceComponents, estimate_mean_variance

JACKKNIFE_GROUPS = 20
MIN_USERS = 10
# Unobserved users may be this many times as far from the mean as the extreme observed ones.
TAIL_FACTOR = 2
# Cochran's rule: a mean is close to normal from 25 * skewness² observations on.
COCHRAN_FACTOR = 25

TOO_FEW_USERS = f"fewer than {MIN_USERS} users have a value"
TOO_FEW_VALUES = f"all but fewer than {MIN_USERS} users have the same value"
NO_VARIANCE = "the value is the same on all resamples of users"
NO_RESAMPLED_VALUE = "the metric has no value on some resamples of users"
HEAVY_TAIL = "too few items have a hit for so heavy-tailed a signal"


@dataclass(frozen=True)
class Estimate:
    """A metric's value, the mean over seeds and folds, and its sources of variance."""

    value: float
    components: VarianceComponents
    user_count: int
    #: The range of a per-user metric's values, unobserved users included. None for an aggregate.
    bounds: tuple[float, float] | None = None

    def compute_interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        """Return the lower and upper limit of the interval with confidence 1 - `alpha`."""
        margin = self.components.compute_margin(alpha)
        if self.bounds is None:
            return self.value - margin, self.value + margin
        low, high = self.bounds
        width, count = high - low, self.user_count
        share = (self.value - low) / width
        squares = count * (count - 1) * (margin / width / ndtri(alpha / 2)) ** 2
        return (
            low + width * _compute_lower_limit(share, squares, count, alpha / 2),
            high - width * _compute_lower_limit(1 - share, squares, count, alpha / 2),
        )


def _compute_lower_limit(mean: float, squares: float, count: int, probability: float) -> float:
    """Return a quantile of the Bayesian bootstrap of `count` values in [0, 1] and one more at 0.

    The distribution is approximated by the beta distribution with the same mean and variance.
    """
    center = mean * count / (count + 1)
    variance = (squares + mean * center) / ((count + 1) * (count + 2))
    if center <= 0 or (size := center * (1 - center) / variance - 1) <= 0:
        return 0.0
    return float(betaincinv(center * size, (1 - center) * size, probability))


def estimate_intervals(sample: Sample, metrics: Metrics) -> dict[str, tuple[float, float] | str]:
    """Return each metric's 95% interval as (low, high), or the reason why it has none."""
    estimates: dict[str, Estimate | str] = {}
    seed_values = {}
    for label, metric in metrics.items():
        if isinstance(scores := sample.try_evaluate(metric), str):
            estimates[label] = scores
        elif scores[0].ndim > 1:
            estimates[label] = estimate_mean(sample, scores)
        elif len(sample.users) < MIN_USERS:
            estimates[label] = TOO_FEW_USERS
        elif _has_heavy_tail(sample, metric):
            estimates[label] = HEAVY_TAIL
        else:
            seed_values[label] = np.mean(scores, axis=0)
    estimates |= _estimate_by_jackknife(sample, metrics, seed_values)
    return {
        label: each if isinstance(each := estimates[label], str) else each.compute_interval()
        for label in metrics
    }


def estimate_mean(sample: Sample, scores: Sequence[FloatArray]) -> Estimate | str:
    """Return a per-user metric's estimate from `Sample.evaluate`'s scores, or why it has none."""
    users = sum_by_user(sample, scores)
    if users.user_count < MIN_USERS:
        return TOO_FEW_USERS
    mean = float(users.seed_values.mean())
    values = np.concatenate(scores, axis=None)
    extremes = smallest, largest = float(np.nanmin(values)), float(np.nanmax(values))
    low, high = (mean + TAIL_FACTOR * (extreme - mean) for extreme in extremes)
    bounds = max(low, 0) if smallest >= 0 else low, min(high, 1) if largest <= 1 else high
    if min(_count_other_users(users, extreme) for extreme in extremes) < MIN_USERS:
        # So few users say nothing about the tail. Only the range of a share is known.
        if smallest < 0 or largest > 1:
            return TOO_FEW_VALUES
        bounds = 0, 1
    components = _estimate_components(users.seed_values, users.influences, users.user_count - 1)
    return Estimate(mean, components, users.user_count, bounds)


def _count_other_users(users: UserScores, value: float) -> int:
    is_equal = np.isclose(users.contributions, users.weights * value, rtol=1e-9, atol=0)
    return int(np.count_nonzero(~is_equal.all(axis=0)))


def _estimate_by_jackknife(
    sample: Sample, metrics: Metrics, seed_values: dict[str, FloatArray]
) -> dict[str, Estimate | str]:
    count = min(JACKKNIFE_GROUPS, len(sample.users))
    groups = np.zeros(sample.key_count, np.intp)
    groups[sample.users] = np.random.default_rng(0).permutation(len(sample.users)) % max(1, count)
    resamples = (sample.select_users(groups != omitted) for omitted in range(count))
    results = evaluate_resamples(resamples, {label: metrics[label] for label in seed_values})

    def estimate_aggregate(values: FloatArray, replicates: FloatArray | str) -> Estimate | str:
        if isinstance(replicates, str):
            return replicates
        if np.isnan(replicates).any():
            return NO_RESAMPLED_VALUE
        influences = (replicates - replicates.mean(axis=1, keepdims=True)) * np.sqrt(1 - 1 / count)
        components = _estimate_components(values, influences, count - 1)
        if components.compute_margin() <= 1e-12 * abs(values.mean()):
            return NO_VARIANCE
        return Estimate(float(values.mean()), components, len(sample.users))

    return {label: estimate_aggregate(seed_values[label], results[label]) for label in results}


def _estimate_components(
    seed_values: FloatArray, influences: FloatArray, degrees: int
) -> VarianceComponents:
    components = VarianceComponents.from_influences(influences, degrees)
    return components._replace(seeds=estimate_mean_variance(seed_values))


def _has_heavy_tail(sample: Sample, metric: Metric) -> bool:
    """The hits may lack the tail of a signal, so its skewness is taken from all test pairs."""
    for signal in sample.get_signals(metric):
        if deviation := signal.std():
            skewness = np.mean(((signal - signal.mean()) / deviation) ** 3)
            item_count = len(np.unique(sample.rankings[0][0].hit_items))
            if item_count < COCHRAN_FACTOR * max(1.0, skewness**2):
                return True
    return False
