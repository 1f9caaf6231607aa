"""The task that estimates one system's intervals and its differences from reference systems."""

from collections.abc import Callable, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from benchbox.contracts.arrays import FloatArray, IntArray
from benchbox.contracts.ranking import Ranking
from benchbox.evaluation.intervals import estimate_intervals
from benchbox.evaluation.paired_tests import Difference, estimate_differences
from benchbox.evaluation.samples import Metric, Sample
from benchbox.evaluation.seed_variance import SeedEffect, estimate_seed_effects
from benchbox.schemas.record import Record
from benchbox.splitting.split import Split
from benchbox.suite.configs import MetricConfig
from benchbox.tasks.scoring import compute_metric, create_evaluator, hash_metric, load_ranking
from benchbox.tasks.source import DataSource

#: Each fold's data source and split.
type Folds = Sequence[tuple[DataSource, Split]]
#: The paths of a system's stored recommendations, by fold and then by seed.
type FitPaths = Sequence[Sequence[Path]]
#: A reference system's fits, and the labels of the metrics to test.
type Reference = tuple[FitPaths, Sequence[str]]


class SystemEstimates(Record):
    """All dictionaries are by metric label, and a string says why there is no estimate."""

    values: dict[str, float] = Field(default_factory=dict)
    intervals: dict[str, tuple[float, float] | str] = Field(default_factory=dict)
    seed_effects: dict[str, SeedEffect] = Field(default_factory=dict)
    #: One entry per reference system.
    differences: list[dict[str, Difference | str]]


def estimate_system(
    source: DataSource,
    folds: Folds,
    fits: FitPaths,
    seed_count: int,
    metrics: Sequence[MetricConfig],
    tested_labels: Sequence[str],
    references: Sequence[Reference],
) -> SystemEstimates:
    """Values and intervals use the first `seed_count` seeds of `fits`. Tests use all of them."""

    def build_entry(directory: Path) -> SystemEstimates:
        estimates = SystemEstimates(differences=[{} for _ in references])
        with source.measure_stage("statistics"):
            load_sample = create_sample_loader(folds)
            for k in sorted({metric.k for metric in metrics}):
                functions = {m.label: _memoize_metric(m) for m in metrics if m.k == k}
                tested = {label: f for label, f in functions.items() if label in tested_labels}
                sample = load_sample(fits, k)
                reported = sample.select_seeds(range(seed_count))
                estimates.intervals |= estimate_intervals(reported, functions)
                estimates.seed_effects |= estimate_seed_effects(sample, tested)
                for label, function in tested.items():
                    estimates.values[label] = float(reported.compute_seed_values(function).mean())
                for result, (paths, labels) in zip(estimates.differences, references, strict=True):
                    if shared := {label: f for label, f in tested.items() if label in labels}:
                        result |= estimate_differences(sample, load_sample(paths, k), shared)
        return estimates

    key = source.make_key(
        "statistics",
        source.config.protocol.day,
        seed_count,
        [(metric.label, hash_metric(source, metric)) for metric in metrics],
        [
            ([[path.parent.name for path in fold] for fold in paths], labels)
            for paths, labels in [(fits, tested_labels), *references]
        ],
    )
    return source.cache.get_or_build(key, build_entry, SystemEstimates).metadata


def create_sample_loader(folds: Folds) -> Callable[[FitPaths, int], Sample]:
    """Return a function that loads a system's test rankings at a cutoff k."""
    evaluators = [create_evaluator(source, split, "test") for source, split in folds]
    codes = _encode_users([split for _, split in folds])
    user_keys = [keys[each.data.row_users] for keys, each in zip(codes, evaluators, strict=True)]

    def load_sample(fits: FitPaths, k: int) -> Sample:
        rankings = [
            [load_ranking(evaluator, path, k) for path in paths]
            for evaluator, paths in zip(evaluators, fits, strict=True)
        ]
        return Sample(rankings, user_keys)

    return load_sample


def _memoize_metric(metric: MetricConfig) -> Metric:
    """Intervals and several tests evaluate the same rankings. Resamples are not retained."""
    values: WeakKeyDictionary[Ranking, FloatArray] = WeakKeyDictionary()

    def get_values(ranking: Ranking) -> FloatArray:
        if ranking not in values:
            values[ranking] = compute_metric(metric, ranking)
        return values[ranking]

    return get_values


def _encode_users(splits: Sequence[Split]) -> list[IntArray]:
    """Folds keep different users, so a user's index in one fold means nothing in another."""
    if len(splits) == 1:
        return [np.arange(splits[0].shape[0])]
    ids = [split.read_ids("users").to_numpy() for split in splits]
    keys = np.unique_inverse(np.concatenate(ids)).inverse_indices
    return list(np.split(keys, np.cumsum([len(each) for each in ids[:-1]])))
