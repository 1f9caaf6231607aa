"""Two-sided tests of the gap in a metric between two disjoint groups of users."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from benchbox.contracts.arrays import BoolArray, FloatArray
from benchbox.evaluation.inference import find_p_value
from benchbox.evaluation.intervals import (
    MIN_USERS,
    NO_RESAMPLED_VALUE,
    TOO_FEW_USERS,
    Estimate,
    estimate_mean,
)
from benchbox.evaluation.samples import Metrics, Sample, evaluate_resamples
from benchbox.evaluation.variance import VarianceComponents, estimate_mean_variance

PERMUTATION_COUNT = 32

#: For each fold, shape (rows,): whether the row's user is in the group.
type GroupMasks = Sequence[BoolArray]


def compute_gap_p_values(
    sample: Sample, first: GroupMasks, second: GroupMasks, metrics: Metrics
) -> dict[str, float | str]:
    """Return each metric's uncorrected p-value, or the reason why it cannot be tested.

    An aggregate metric, such as coverage, depends on the group's size. Its gap is therefore
    compared with the gaps between random groups of the same sizes.
    """
    groups = sample.select_rows(first), sample.select_rows(second)
    if min(len(group.users) for group in groups) < MIN_USERS:
        return dict.fromkeys(metrics, TOO_FEW_USERS)
    p_values: dict[str, float | str] = {}
    aggregates = {}
    for label, metric in metrics.items():
        scores, other_scores = (group.try_evaluate(metric) for group in groups)
        if isinstance(scores, str) or isinstance(other_scores, str):
            p_values[label] = scores if isinstance(scores, str) else str(other_scores)
        elif scores[0].ndim > 1:
            p_values[label] = compare_estimates(
                estimate_mean(groups[0], scores), estimate_mean(groups[1], other_scores)
            )
        else:
            aggregates[label] = metric
    resamples = _generate_permutations(sample, first, second)
    for label, values in evaluate_resamples(resamples, aggregates).items():
        p_values[label] = values if isinstance(values, str) else _compare_permutations(values)
    return {label: p_values[label] for label in metrics}


def compare_estimates(first: Estimate | str, second: Estimate | str) -> float | str:
    """Return the p-value of Newcombe's test, which combines the two asymmetric intervals."""
    if isinstance(first, str):
        return first
    if isinstance(second, str):
        return second
    lower, upper = sorted([first, second], key=lambda estimate: estimate.value)

    def get_margin(alpha: float) -> float:
        return math.hypot(
            lower.compute_interval(alpha)[1] - lower.value,
            upper.value - upper.compute_interval(alpha)[0],
        )

    return find_p_value(upper.value - lower.value, get_margin)


def _generate_permutations(sample: Sample, *groups: GroupMasks) -> Iterator[Sample]:
    """Yield each group as it is, and then after each random permutation of the groups' users."""
    members = np.zeros((len(groups), len(sample.user_keys), sample.key_count), bool)
    for group, masks in zip(members, groups, strict=True):
        for fold, keys, mask in zip(group, sample.user_keys, masks, strict=True):
            fold[keys[mask]] = True
    users = np.flatnonzero(members.any(axis=(0, 1)))
    generator = np.random.default_rng(0)
    for _ in range(1 + PERMUTATION_COUNT):
        for group in members:
            folds = zip(group, sample.user_keys, strict=True)
            yield sample.select_rows([fold[keys] for fold, keys in folds])
        members[..., users] = members[..., generator.permutation(users)]


def _compare_permutations(values: FloatArray) -> float | str:
    gaps = values[:, ::2] - values[:, 1::2]
    if np.isnan(gaps).any():
        return NO_RESAMPLED_VALUE
    gaps -= gaps[:, 1:].mean(axis=1, keepdims=True)
    observed, permuted = gaps[:, 0], gaps[:, 1:]
    # The observed gap is one more draw, centred on an estimated mean.
    scale = math.sqrt((1 + 1 / PERMUTATION_COUNT) / (PERMUTATION_COUNT - 1))
    components = VarianceComponents.from_influences(permuted * scale, PERMUTATION_COUNT - 1)
    components = components._replace(seeds=estimate_mean_variance(observed))
    gap = abs(float(observed.mean()))
    extreme = np.abs(permuted.mean(axis=0)) >= gap * (1 - 1e-9)
    return max(float(extreme.mean()), components.compute_p_value(gap))
