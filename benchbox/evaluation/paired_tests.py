"""Two-sided tests of the difference between two systems, paired by user.

A per-user metric gets a paired t-test with a continuity correction. An aggregate metric gets the
variance of its difference when the two systems' recommendations are swapped within random users.
Seeds are not paired, which is conservative where equal seeds give correlated fits.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchbox.contracts.arrays import FloatArray
from benchbox.evaluation.samples import Metrics, Sample, UserScores, evaluate_resamples, sum_by_user
from benchbox.evaluation.variance import Variance, VarianceComponents

SWAP_COUNT = 32


class Difference(NamedTuple):
    """All that a test needs from the users. The seed variance is added by `compute_p_value`."""

    #: The candidate's mean minus the baseline's.
    value: float
    components: VarianceComponents
    #: The continuity correction, subtracted from the absolute value.
    correction: float = 0.0
    #: A lower bound on the p-value of the exact permutation test.
    min_p_value: float = 0.0

    def compute_p_value(self, seed_variance: Variance) -> float:
        """Return the p-value, given the variance of the difference over seeds."""
        components = self.components._replace(seeds=seed_variance)
        return max(self.min_p_value, components.compute_p_value(abs(self.value) - self.correction))


def estimate_differences(
    candidate: Sample, baseline: Sample, metrics: Metrics
) -> dict[str, Difference | str]:
    """Return each metric's difference, or the reason why it cannot be tested.

    Both samples have the same folds and rows. Their numbers of seeds may differ.
    """
    differences: dict[str, Difference | str] = {}
    observed = {}
    for label, metric in metrics.items():
        scores, baseline_scores = candidate.evaluate(metric), baseline.evaluate(metric)
        if scores[0].ndim > 1:
            differences[label] = subtract_user_scores(
                sum_by_user(candidate, scores), sum_by_user(baseline, baseline_scores)
            )
        else:
            observed[label] = float(np.mean(scores) - np.mean(baseline_scores))
    resamples = _generate_swaps(candidate, baseline)
    results = evaluate_resamples(resamples, {label: metrics[label] for label in observed})
    for label, values in results.items():
        differences[label] = (
            values if isinstance(values, str) else _summarize_swaps(observed[label], values)
        )
    return {label: differences[label] for label in metrics}


def subtract_user_scores(candidate: UserScores, baseline: UserScores) -> Difference:
    """Return the paired difference of a per-user metric."""
    changes = candidate.contributions.mean(axis=0) - baseline.contributions.mean(axis=0)
    steps = np.abs(changes)
    steps = steps[steps > 1e-12 * np.abs(candidate.contributions).max(initial=0)]
    influences = candidate.influences, baseline.influences
    variance = np.square(influences[0].mean(axis=0) - influences[1].mean(axis=0)).sum()
    degrees = max(1, min(candidate.user_count, baseline.user_count) - 1)
    interaction = sum(
        VarianceComponents.from_influences(each, 0).interaction for each in influences
    )
    return Difference(
        float(changes.sum()),
        VarianceComponents(Variance(float(variance), degrees), interaction),
        correction=float(steps.min()) if len(steps) else 0.0,
        min_p_value=min(1.0, 2.0 ** (1 - len(steps))),
    )


def _generate_swaps(candidate: Sample, baseline: Sample) -> Iterator[Sample]:
    seeds = range(max(candidate.seed_count, baseline.seed_count))
    first, second = (
        sample.select_seeds([seed % sample.seed_count for seed in seeds])
        for sample in (candidate, baseline)
    )
    generator = np.random.default_rng(0)
    for _ in range(SWAP_COUNT):
        swapped = generator.random(candidate.key_count) < 0.5
        yield first.replace_users(second, swapped)
        yield second.replace_users(first, swapped)


def _summarize_swaps(observed: float, values: FloatArray) -> Difference | str:
    swapped = values[:, ::2] - values[:, 1::2]
    swapped = swapped[:, ~np.isnan(swapped).any(axis=0)]
    if np.isnan(observed) or (count := swapped.shape[1]) < SWAP_COUNT / 2:
        return "the metric has no value on most resamples of users"
    components = VarianceComponents.from_influences(swapped / np.sqrt(count), count)
    extreme = np.abs(swapped.mean(axis=0)) >= abs(observed) * (1 - 1e-9)
    return Difference(observed, components, min_p_value=float(extreme.mean()))
