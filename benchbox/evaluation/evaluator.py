"""Matches recommendations with one partition's ground truth."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import FloatArray, IntArray
from benchbox.contracts.hooks import Options
from benchbox.contracts.ranking import EvaluationData, Ranking, Signal
from benchbox.data.ordering import find_key_indices
from benchbox.errors import ExperimentError
from benchbox.evaluation.queries import Queries
from benchbox.splitting.split import LazyIds

if TYPE_CHECKING:
    import pandas as pd


class Evaluator:
    """Holds the ground truth, which recommenders and re-rankers never receive."""

    def __init__(
        self,
        queries: Queries,
        get_signal: Callable[[Signal, Options], FloatArray],
        get_features: Callable[[str, Options], pd.DataFrame],
        get_inputs: Callable[[Any], Options],
    ) -> None:
        split, (starts, items) = queries.split, queries.ground_truth
        rows, shape = (
            np.repeat(np.arange(len(starts) - 1), np.diff(starts)),
            (len(starts) - 1, split.shape[1]),
        )
        is_known = items < shape[1]
        self._pair_indices = np.append(queries.pair_indices[is_known], -1)  # for absent keys
        self._keys = (rows << 32 | items)[is_known]
        self.data = EvaluationData(
            row_users=queries.users,
            truth_sizes=np.diff(starts),
            ground_truth=csr_array((is_known[is_known], (rows[is_known], items[is_known])), shape),
            training=split.get_training_pattern(),
            get_history=queries.get_history,
            find_repeats=queries.find_repeats,
            count_repeats=queries.count_repeats,
            popularity=np.bincount(split.get_pairs("train")[1], minlength=shape[1]),
            candidates=split.get_candidates(queries.partition),
            user_ids=LazyIds(split, "users"),
            item_ids=LazyIds(split, "items"),
            signal=get_signal,
            features=get_features,
            get_inputs=get_inputs,
        )

    def find_pairs(self, rows: IntArray, items: IntArray) -> IntArray:
        """Return each recommended item's index among the ground-truth pairs, or -1."""
        keys = rows[:, None].astype(np.int64) << 32 | items
        return self._pair_indices[find_key_indices(self._keys, keys)]

    def create_ranking(
        self, items: IntArray, rows: IntArray | None = None, scores: FloatArray | None = None
    ) -> Ranking:
        rows = np.arange(len(items)) if rows is None else rows
        pair_indices = self.find_pairs(rows, items)
        return Ranking(self.data, rows, np.ascontiguousarray(items), pair_indices, scores)


def validate_metric_values(result: Any, ranking: Ranking, omits_users: bool = False) -> FloatArray:
    """Return one value per evaluated row, or one number, which is NaN if there is no value."""
    values, expected = np.asarray(np.nan if result is None else result, float), ranking.truth_sizes
    if values.ndim and values.shape != expected.shape:
        raise ExperimentError(f"returned shape {values.shape} for {len(expected)} evaluated users")
    if np.isinf(values).any() or (values.ndim and not omits_users and np.isnan(values).any()):
        raise ExperimentError("returned a value that is NaN or infinite")
    return values


def average_by_user(values: FloatArray, ranking: Ranking) -> FloatArray:
    """Return each evaluated user's mean over their rows that have a value. Keep one number."""
    if not values.ndim:
        return values
    starts = np.flatnonzero(np.diff(ranking.evaluated_users, prepend=-1))
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(np.nan_to_num(values), starts)
        means: FloatArray = sums / np.add.reduceat(~np.isnan(values), starts, dtype=float)
    return means


def compute_mean(user_values: FloatArray) -> float:
    """Return the mean over the users who have a value, or NaN if none has."""
    valid = user_values[~np.isnan(user_values)]
    return float(valid.mean()) if valid.size else np.nan
