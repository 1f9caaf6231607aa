"""One system's rankings over folds and seeds, and a metric's values on resamples of its users."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from benchbox.contracts.arrays import BoolArray, FloatArray, IntArray
from benchbox.contracts.hooks import Options
from benchbox.contracts.ranking import Ranking, Signal
from benchbox.errors import ExperimentError, InputError

#: Returns a value per row with ground truth (NaN for an omitted row), or one number.
type Metric = Callable[[Ranking], FloatArray]
#: By label.
type Metrics = Mapping[str, Metric]


@dataclass(frozen=True)
class Sample:
    """A system's rankings. The user is the unit of resampling, in all of its rows and folds.

    Attributes:
        rankings: For each fold, a ranking per seed. A fold's rankings have the same rows.
        user_keys: For each fold, shape (rows,): a non-negative integer that identifies each row's
            user. One user has the same key in all folds.
    """

    rankings: Sequence[Sequence[Ranking]]
    user_keys: Sequence[IntArray]

    @property
    def seed_count(self) -> int:
        return len(self.rankings[0])

    @cached_property
    def key_count(self) -> int:
        """The length of an array that user keys index."""
        return 1 + max(int(keys.max(initial=-1)) for keys in self.user_keys)

    @cached_property
    def users(self) -> IntArray:
        """The distinct user keys."""
        return np.flatnonzero(np.bincount(np.concatenate(self.user_keys)))

    @cached_property
    def scored_keys(self) -> list[IntArray]:
        """For each fold, the user key of each row with ground truth."""
        return [
            keys[ranking.data.truth_sizes[ranking.rows] > 0]
            for (ranking, *_), keys in zip(self.rankings, self.user_keys, strict=True)
        ]

    def select_seeds(self, indices: Sequence[int]) -> Sample:
        return replace(self, rankings=[[seeds[i] for i in indices] for seeds in self.rankings])

    def select_rows(self, masks: Sequence[BoolArray]) -> Sample:
        """Return the rows for which their fold's mask, of shape (rows,), is true."""
        rows = [np.flatnonzero(mask) for mask in masks]
        return Sample(
            [
                [ranking.select_rows(kept) for ranking in seeds]
                for seeds, kept in zip(self.rankings, rows, strict=True)
            ],
            [keys[kept] for keys, kept in zip(self.user_keys, rows, strict=True)],
        )

    def select_users(self, mask: BoolArray) -> Sample:
        """Return the rows of the users for whose key `mask` is true."""
        return self.select_rows([mask[keys] for keys in self.user_keys])

    def replace_users(self, other: Sample, mask: BoolArray) -> Sample:
        """Return this sample with the rows of `other` for the user keys where `mask` is true."""
        rankings = [
            [a.replace_rows(b, mask[keys]) for a, b in zip(seeds, others, strict=True)]
            for seeds, others, keys in zip(
                self.rankings, other.rankings, self.user_keys, strict=True
            )
        ]
        return replace(self, rankings=rankings)

    def evaluate(self, metric: Metric) -> list[FloatArray]:
        """Return, for each fold, shape (seeds, rows with ground truth) or (seeds,)."""
        return [np.array([metric(ranking) for ranking in seeds]) for seeds in self.rankings]

    def try_evaluate(self, metric: Metric) -> list[FloatArray] | str:
        """Return what `evaluate` does, or the error of a metric that assumes all users."""
        try:
            return self.evaluate(metric)
        except (ExperimentError, InputError) as error:
            return f"the metric failed on a resample of users ({error})"

    def compute_seed_values(self, metric: Metric) -> FloatArray:
        """Return the metric's mean over folds, shape (seeds,)."""
        scores = self.evaluate(metric)
        return sum_by_user(self, scores).seed_values if scores[0].ndim > 1 else np.mean(scores, 0)

    def get_signals(self, metric: Metric) -> list[FloatArray]:
        """Return the values, on all test pairs, of each signal that `metric` reads at hits."""
        ranking, signals = copy(self.rankings[0][0]), []
        data = ranking.data

        def record_signal(signal: Signal, options: Options) -> FloatArray:
            signals.append(data.signal(signal, options))
            return signals[-1]

        ranking.data = replace(data, signal=record_signal)
        metric(ranking)
        return signals


class UserScores(NamedTuple):
    """A per-user metric, summed by user key. A seed's value is the sum of its `contributions`."""

    #: Shape (seeds, user keys).
    contributions: FloatArray
    #: Shape (seeds, user keys): each user's weight in the mean. A seed's weights sum to 1.
    weights: FloatArray

    @property
    def seed_values(self) -> FloatArray:
        return self.contributions.sum(axis=1)

    @property
    def user_count(self) -> int:
        return int(np.count_nonzero(self.weights.any(axis=0)))

    @property
    def influences(self) -> FloatArray:
        """Shape (seeds, user keys). The squares of a row sum to the cluster-robust variance."""
        residuals = self.contributions - self.weights * self.seed_values[:, None]
        return residuals * math.sqrt(self.user_count / max(1, self.user_count - 1))


def sum_by_user(sample: Sample, scores: Sequence[FloatArray]) -> UserScores:
    """Average `Sample.evaluate`'s scores over each user's rows, then users, and then folds."""
    contributions, weights = np.zeros((2, sample.seed_count, sample.key_count))
    for values, keys in zip(scores, sample.scored_keys, strict=True):
        for seed, row in enumerate(values):
            is_valid = ~np.isnan(row)
            sums = np.bincount(keys[is_valid], row[is_valid], sample.key_count)
            row_counts = np.bincount(keys[is_valid], minlength=sample.key_count)
            shares = (row_counts > 0) / max(1, int(np.count_nonzero(row_counts)))
            contributions[seed] += shares * sums / np.maximum(row_counts, 1)
            weights[seed] += shares
    fold_counts = weights.sum(axis=1, keepdims=True).round().clip(min=1)  # those with a value
    return UserScores(contributions / fold_counts, weights / fold_counts)


def evaluate_resamples(
    resamples: Iterable[Sample], metrics: Metrics
) -> dict[str, FloatArray | str]:
    """Return each aggregate metric's means over folds, shape (seeds, resamples), or its error."""
    columns: dict[str, list[FloatArray]] = {label: [] for label in metrics}
    errors: dict[str, str] = {}
    for sample in resamples if metrics else ():
        for label in metrics.keys() - errors.keys():
            if isinstance(scores := sample.try_evaluate(metrics[label]), str):
                errors[label] = scores
            else:
                columns[label].append(np.mean(scores, axis=0))
    return {label: errors.get(label) or np.array(columns[label]).T for label in metrics}
