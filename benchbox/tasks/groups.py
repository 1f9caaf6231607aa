"""Evaluates recommendations by group."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from benchbox.contracts.arrays import IntArray
from benchbox.contracts.groups import UNKNOWN_GROUP, Grouping
from benchbox.contracts.ranking import Ranking
from benchbox.errors import InputError
from benchbox.evaluation.evaluator import average_by_user, compute_mean
from benchbox.evaluation.item_gaps import estimate_item_groups
from benchbox.evaluation.item_groups import (
    ITEM_METRICS,
    compute_recalls,
    count_exposure,
    get_group_recalls,
)
from benchbox.evaluation.user_groups import Pairs, estimate_user_groups
from benchbox.schemas.groups import GroupEstimates, GroupingRecord, GroupRecord
from benchbox.schemas.record import Record
from benchbox.suite.configs import MetricConfig, PluginConfig
from benchbox.tasks.groupings import get_grouping
from benchbox.tasks.queries import get_queries
from benchbox.tasks.scoring import compute_metric, hash_metric
from benchbox.tasks.source import DataSource
from benchbox.tasks.uncertainty import FitPaths, Folds, create_sample_loader

MAX_GROUPS = 500
#: With more groups than this, each is tested only against the largest.
MAX_PAIRWISE_GROUPS = 4


class SystemGroups(Record):
    #: One entry per grouping.
    groupings: list[GroupEstimates]


def describe_grouping(source: DataSource, folds: Folds, config: PluginConfig) -> GroupingRecord:
    """Return the groups that have a member in some fold, with their sizes and shares."""
    groupings = [get_grouping(each, split, config) for each, split in folds]
    axis = groupings[0].axis
    present = {g.names[code] for g in groupings for code in np.unique_values(g.codes).tolist()}
    names = list(dict.fromkeys(name for g in groupings for name in g.names if name in present))
    if len(names) > MAX_GROUPS:
        raise InputError(
            f"{config} has {len(names):,} groups, and at most {MAX_GROUPS} can be evaluated. "
            "Merge its values, or set bins if they are numbers."
        )
    sizes, pair_counts = np.zeros((2, len(folds), len(names)))
    for fold, ((fold_source, split), grouping) in enumerate(zip(folds, groupings, strict=True)):
        codes, (starts, items) = _recode_groups(grouping, names), split.get_pairs("train")
        if axis == "users":
            queries = get_queries(fold_source, split, "test")
            members = np.unique_values(queries.users[np.diff(queries.ground_truth[0]) > 0])
            weights = np.diff(starts)
        else:
            members = np.flatnonzero(split.get_candidates("test"))
            weights = np.bincount(items, minlength=len(codes))
        sizes[fold] = np.bincount(codes[members], minlength=len(names))
        pair_counts[fold] = np.bincount(codes, weights, len(names))
    shares = (
        (each / each.sum(axis=1, keepdims=True)).mean(axis=0) for each in (sizes, pair_counts)
    )
    groups = [
        GroupRecord(name=name, size=round(size), share=share, training_share=training_share)
        for name, size, share, training_share in zip(
            names, sizes.mean(axis=0), *shares, strict=True
        )
    ]
    dataset = source.config.display_label
    return GroupingRecord(dataset=dataset, label=config.label, axis=axis, groups=groups)


def estimate_groups(
    source: DataSource,
    folds: Folds,
    fits: FitPaths,
    groupings: Sequence[tuple[PluginConfig, Sequence[GroupRecord]]],
    metrics: Sequence[MetricConfig],
) -> list[GroupEstimates]:
    """Return one system's values, intervals and uncorrected tests for each of `groupings`."""

    def build_entry(directory: Path) -> SystemGroups:
        results, load_sample = [GroupEstimates() for _ in groupings], create_sample_loader(folds)
        for k in sorted({metric.k for metric in metrics}):
            functions = {m.label: partial(compute_metric, m) for m in metrics if m.k == k}
            sample, scores = load_sample(fits, k), None
            for result, (config, groups) in zip(results, groupings, strict=True):
                names, pairs = [group.name for group in groups], list_tested_pairs(groups)
                by_fold = [get_grouping(each, split, config) for each, split in folds]
                codes = [_recode_groups(grouping, names) for grouping in by_fold]
                if by_fold[0].axis == "items":
                    part = estimate_item_groups(sample, names, codes, pairs)
                else:
                    scores = scores or {label: sample.evaluate(f) for label, f in functions.items()}
                    part = estimate_user_groups(sample, names, codes, pairs, functions, scores)
                result.values += part.values
                result.gaps += part.gaps
        return SystemGroups(groupings=results)

    key = source.make_key(
        "groups",
        source.config.protocol.day,
        [[path.parent.name for path in fold] for fold in fits],
        [source.hash_config(config) for config, _ in groupings],
        [(metric.label, hash_metric(source, metric)) for metric in metrics],
    )
    with source.measure_stage("groups"):
        return source.cache.get_or_build(key, build_entry, SystemGroups).metadata.groupings


def list_tested_pairs(groups: Sequence[GroupRecord]) -> Pairs:
    codes = [code for code, group in enumerate(groups) if group.name != UNKNOWN_GROUP]
    if len(codes) <= MAX_PAIRWISE_GROUPS:
        return list(combinations(codes, 2))
    largest = max(codes, key=lambda code: groups[code].size)
    return [(code, largest) for code in codes if code != largest]


def compute_group_values(
    ranking: Ranking, grouping: Grouping, metrics: Sequence[MetricConfig]
) -> dict[str, dict[str, float]]:
    """Return values by group and then by metric label, without intervals. NaN is no value.

    User groups get `metrics`, whose k must be that of `ranking`. Item groups get `ITEM_METRICS`.
    """
    results: dict[str, dict[str, float]] = {name: {} for name in grouping.names}
    if grouping.axis == "items":
        codes = grouping.codes[ranking.data.candidates]
        sizes = np.bincount(codes, minlength=len(results))
        counts, covered = count_exposure(ranking.exposure, codes, len(results))
        with np.errstate(invalid="ignore"):
            exposure = np.where(sizes, [counts / counts.sum(), covered / sizes], np.nan)
        recalls = compute_recalls(ranking, grouping)
        for code, result in enumerate(results.values()):
            recall = compute_mean(average_by_user(get_group_recalls(recalls, code), ranking))
            for name, value in zip(ITEM_METRICS, [*exposure[:, code], recall], strict=True):
                result[f"{name}@{ranking.k}"] = float(value)
        return results
    row_codes = grouping.codes[ranking.data.row_users[ranking.rows]]
    user_codes = grouping.codes[np.unique(ranking.evaluated_users)]
    values = {m.label: average_by_user(compute_metric(m, ranking), ranking) for m in metrics}
    for code, result in enumerate(results.values()):
        group = ranking.select_rows(np.flatnonzero(row_codes == code))
        for metric in metrics:
            if values[metric.label].ndim:
                result[metric.label] = compute_mean(values[metric.label][user_codes == code])
            else:
                is_empty = not len(group.rows)
                result[metric.label] = np.nan if is_empty else float(compute_metric(metric, group))
    return results


def _recode_groups(grouping: Grouping, names: Sequence[str]) -> IntArray:
    """Return the members' indices into `names`, which all folds share."""
    indices = {name: index for index, name in enumerate(names)}
    return np.array([indices.get(name, -1) for name in grouping.names], np.int32)[grouping.codes]
