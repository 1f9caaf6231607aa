"""Intervals for each group of items, and tests of the gaps between them.

Every user contributes to every group, so the tests are paired by user.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from benchbox.contracts.arrays import FloatArray, IntArray
from benchbox.contracts.groups import Grouping
from benchbox.evaluation.gaps import compare_estimates
from benchbox.evaluation.inference import find_p_value
from benchbox.evaluation.intervals import JACKKNIFE_GROUPS, MIN_USERS, NO_VARIANCE, TOO_FEW_USERS
from benchbox.evaluation.item_groups import compute_recalls, count_exposure, get_group_recalls
from benchbox.evaluation.samples import Sample, UserScores, sum_by_user
from benchbox.evaluation.user_groups import Pairs, add_mean
from benchbox.evaluation.variance import VarianceComponents, estimate_mean_variance
from benchbox.schemas.groups import GroupEstimates

MIN_COUNT = 10
TOO_FEW_RECOMMENDATIONS = f"fewer than {MIN_COUNT} recommendations or items are counted"
NO_EXPOSURE = "the groups have no item that can be ranked, or all lists are empty"


def estimate_item_groups(
    sample: Sample, names: Sequence[str], codes: Sequence[IntArray], pairs: Pairs
) -> GroupEstimates:
    """`codes` has each fold's index into `names` per catalogue item."""
    result = GroupEstimates()
    _add_exposure(result, sample, names, codes, pairs)
    _add_recall(result, sample, names, codes, pairs)
    return result


def _add_exposure(
    result: GroupEstimates,
    sample: Sample,
    names: Sequence[str],
    codes: Sequence[IntArray],
    pairs: Pairs,
) -> None:
    k, has_users = sample.rankings[0][0].k, len(sample.users) >= MIN_USERS
    counts, sizes = _count_resamples(sample, codes, len(names))
    exposure, covered = counts
    with np.errstate(invalid="ignore"):
        shares = np.where(sizes, exposure / exposure.sum(axis=-1, keepdims=True), np.nan)
        ratios = _average_folds(shares / (sizes / sizes.sum(axis=-1, keepdims=True)))
        shares, coverage = _average_folds(shares), _average_folds(covered / sizes)
    totals, sizes = counts[:, :, :, 0].mean(axis=(1, 2)), sizes.mean(axis=(0, 1, 2))
    for label, values, total in (
        ("exposure-share", shares, totals[0]),
        ("coverage", coverage, totals[1]),
    ):
        for code, name in enumerate(names):
            value = float(values[:, 0, code].mean())
            margin = _estimate_jackknife(values[..., code]).compute_margin()
            interval: tuple[float, float] | str = max(0, value - margin), min(1, value + margin)
            if not has_users or total[code] < MIN_COUNT:
                interval = TOO_FEW_RECOMMENDATIONS if has_users else TOO_FEW_USERS
            elif not margin > 1e-12:
                interval = NO_VARIANCE
            result.add_value(name, f"{label}@{k}", value, interval)
    # A larger group has a larger share, so exposure is compared relative to the catalogue share.
    for label, values, total in (
        ("relative-exposure", ratios, totals[0]),
        ("coverage", coverage, totals[1]),
    ):
        for first, second in pairs:
            gaps, both = values[..., first] - values[..., second], [first, second]
            gap = float(gaps[:, 0].mean())
            p: float | str = NO_EXPOSURE if has_users else TOO_FEW_USERS
            if has_users and not np.isnan(gaps).any():
                p = max(
                    find_p_value(abs(gap), _estimate_jackknife(gaps).compute_margin),
                    _compare_rates(total[both], sizes[both], label == "coverage"),
                )
            result.add_gap(names[first], names[second], f"{label}@{k}", p, gap)


def _count_resamples(
    sample: Sample, codes: Sequence[IntArray], group_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return `count_exposure`, shape (2, folds, seeds, resamples, groups), and the groups' sizes.

    Resample 0 has all users, and each of the others omits a part of them.
    """
    part_count = min(JACKKNIFE_GROUPS, max(2, len(sample.users)))
    parts = np.random.default_rng(0).permutation(sample.key_count) % part_count
    counts = np.zeros((2, len(codes), sample.seed_count, 1 + part_count, group_count))
    sizes = np.zeros((len(codes), 1, 1, group_count))
    for fold, (rankings, keys) in enumerate(zip(sample.rankings, sample.user_keys, strict=True)):
        sizes[fold] = np.bincount(codes[fold][rankings[0].data.candidates], minlength=group_count)
        part_rows = [np.flatnonzero(parts[keys] == part) for part in range(part_count)]
        for seed, ranking in enumerate(rankings):
            total = np.bincount(ranking.lists.ravel() + 1, minlength=len(codes[fold]) + 1)
            listed = np.flatnonzero(total[1:])
            for resample, rows in enumerate([np.arange(0), *part_rows]):
                omitted = np.bincount(ranking.lists[rows].ravel() + 1, minlength=len(total))
                counts[:, fold, seed, resample] = count_exposure(
                    total[listed + 1] - omitted[listed + 1], codes[fold][listed], group_count
                )
    return counts, sizes


def _average_folds(values: FloatArray) -> FloatArray:
    """Average over the folds that have a value, without `nanmean`'s warning if none has."""
    return np.asarray(np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0))


def _estimate_jackknife(values: FloatArray) -> VarianceComponents:
    """`values` has shape (seeds, resamples)."""
    replicates, count = values[:, 1:], values.shape[1] - 1
    influences = (replicates - replicates.mean(axis=1, keepdims=True)) * math.sqrt(1 - 1 / count)
    components = VarianceComponents.from_influences(influences, count - 1)
    return components._replace(seeds=estimate_mean_variance(values[:, 0]))


def _compare_rates(counts: FloatArray, sizes: FloatArray, is_binomial: bool) -> float:
    """Return the p-value of the score test that two groups have the same count per item.

    The jackknife alone would find no variance in a small group that happens to have no count.
    """
    rate = counts.sum() / sizes.sum()
    variance = rate * (1 - rate * is_binomial) * (1 / sizes).sum()
    return float(2 * ndtr(-np.ptp(counts / sizes) / math.sqrt(variance))) if variance > 0 else 1.0


def _add_recall(
    result: GroupEstimates,
    sample: Sample,
    names: Sequence[str],
    codes: Sequence[IntArray],
    pairs: Pairs,
) -> None:
    label = f"recall@{sample.rankings[0][0].k}"
    recalls = [
        [compute_recalls(ranking, Grouping("items", names, each)) for ranking in rankings]
        for rankings, each in zip(sample.rankings, codes, strict=True)
    ]

    def get_scores(code: int) -> list[FloatArray]:
        return [np.array([get_group_recalls(each, code) for each in seeds]) for seeds in recalls]

    @lru_cache(4)
    def get_user_scores(code: int) -> UserScores:
        return sum_by_user(sample, get_scores(code))

    means = [add_mean(result, name, label, sample, get_scores(i)) for i, name in enumerate(names)]
    for first, second in pairs:
        # The unpaired test allows for skewness, and the paired one for correlation.
        if not isinstance(p := compare_estimates(means[first], means[second]), str):
            p = max(p, _compare_paired(get_user_scores(first), get_user_scores(second)))
        result.add_gap(names[first], names[second], label, p)


def _compare_paired(first: UserScores, second: UserScores) -> float:
    gaps, degrees = first.seed_values - second.seed_values, min(first.user_count, second.user_count)
    components = VarianceComponents.from_influences(
        first.influences - second.influences, degrees - 1
    )
    components = components._replace(seeds=estimate_mean_variance(gaps))
    return find_p_value(abs(float(gaps.mean())), components.compute_margin)
