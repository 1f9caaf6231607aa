"""Each metric within each group of users, with intervals and tests of the gaps."""

from collections.abc import Mapping, Sequence

import numpy as np

from benchbox.contracts.arrays import BoolArray, FloatArray, IntArray
from benchbox.evaluation.gaps import compare_estimates, compute_gap_p_values
from benchbox.evaluation.intervals import (
    MIN_USERS,
    TOO_FEW_USERS,
    Estimate,
    estimate_intervals,
    estimate_mean,
)
from benchbox.evaluation.samples import Metrics, Sample, sum_by_user
from benchbox.schemas.groups import GroupEstimates

#: The codes of the pairs of groups to test.
type Pairs = Sequence[tuple[int, int]]


def estimate_user_groups(
    sample: Sample,
    names: Sequence[str],
    codes: Sequence[IntArray],
    pairs: Pairs,
    metrics: Metrics,
    scores: Mapping[str, Sequence[FloatArray]],
) -> GroupEstimates:
    """`codes` has each fold's index into `names` per kept user; `scores` is `sample.evaluate`'s."""
    rankings = [seeds[0] for seeds in sample.rankings]
    row_codes = [each[r.data.row_users] for each, r in zip(codes, rankings, strict=True)]
    scored_codes = [each[r.evaluated_users] for each, r in zip(codes, rankings, strict=True)]
    aggregates = {label: metrics[label] for label in metrics if scores[label][0].ndim == 1}
    result, user_counts = GroupEstimates(), np.zeros(len(names), int)
    means: dict[tuple[int, str], Estimate | str] = {}

    def get_masks(code: int) -> list[BoolArray]:
        return [each == code for each in row_codes]

    for code, name in enumerate(names):
        masks = get_masks(code)
        folds = [fold for fold, mask in enumerate(masks) if mask.any()]
        group = _select_group(sample, masks, folds)
        user_counts[code], intervals = len(group.users), estimate_intervals(group, aggregates)
        for label, metric in metrics.items():
            if label in aggregates:
                values = group.try_evaluate(metric)
                value = np.nan if isinstance(values, str) else float(np.mean(values))
                result.add_value(name, label, value, intervals[label])
            else:
                values = [scores[label][fold][:, scored_codes[fold] == code] for fold in folds]
                means[code, label] = add_mean(result, name, label, group, values)
    for first, second in pairs:
        p_values: dict[str, float | str] = dict.fromkeys(aggregates, TOO_FEW_USERS)
        if aggregates and user_counts[[first, second]].min() >= MIN_USERS:
            p_values = compute_gap_p_values(sample, get_masks(first), get_masks(second), aggregates)
        for label in metrics:
            if label not in aggregates:
                p_values[label] = compare_estimates(means[first, label], means[second, label])
            result.add_gap(names[first], names[second], label, p_values[label])
    return result


def add_mean(
    result: GroupEstimates, group: str, label: str, sample: Sample, scores: Sequence[FloatArray]
) -> Estimate | str:
    """Add a per-user metric's value and interval to `result`, and return its estimate."""
    if isinstance(estimate := estimate_mean(sample, scores), str):
        users = sum_by_user(sample, scores)
        values = users.seed_values[users.weights.any(axis=1)]
        result.add_value(group, label, float(values.mean()) if len(values) else np.nan, estimate)
    else:
        result.add_value(group, label, estimate.value, estimate.compute_interval())
    return estimate


def _select_group(sample: Sample, masks: Sequence[BoolArray], folds: Sequence[int]) -> Sample:
    """Its users are renumbered, so that the cost of its estimates depends only on its size."""
    group = sample.select_rows(masks)
    return Sample(
        [group.rankings[fold] for fold in folds],
        [np.searchsorted(group.users, group.user_keys[fold]) for fold in folds],
    )
