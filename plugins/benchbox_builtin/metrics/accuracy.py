"""Accuracy metrics: one value per evaluated user, who has n relevant items."""

import numpy as np
from numpy.typing import NDArray

from benchbox import Ranking

type PerUser = NDArray[np.float64]


def compute_map(ranking: Ranking) -> PerUser:
    """Precision at each hit, summed and divided by min(k, n relevant)."""
    return _sum_precisions(ranking) / _get_max_hits(ranking)


def compute_trec_map(ranking: Ranking) -> PerUser:
    """Precision at each hit, summed and divided by n relevant."""
    return _sum_precisions(ranking) / ranking.truth_sizes


def compute_ndcg(ranking: Ranking) -> PerUser:
    """Binary gains, log2 discount, ideal list of min(k, n relevant)."""
    discount = 1 / np.log2(_get_ranks(ranking) + 1)
    return np.divide(
        (ranking.hits * discount).sum(axis=1), discount.cumsum()[_get_max_hits(ranking) - 1]
    )


def compute_precision(ranking: Ranking) -> PerUser:
    """Hits divided by k."""
    return np.divide(ranking.hits.sum(axis=1), ranking.k)


def compute_recall(ranking: Ranking) -> PerUser:
    """Hits divided by n relevant."""
    return np.divide(ranking.hits.sum(axis=1), ranking.truth_sizes)


def compute_hit_rate(ranking: Ranking) -> PerUser:
    """The share of users with a hit."""
    return np.asarray(ranking.hits.any(axis=1), np.float64)


def compute_mrr(ranking: Ranking) -> PerUser:
    """One over the rank of the first hit, or 0."""
    return compute_hit_rate(ranking) / (ranking.hits.argmax(axis=1) + 1)


def compute_r_precision(ranking: Ranking) -> PerUser:
    """Precision at rank min(k, n relevant)."""
    depth = _get_max_hits(ranking)
    return np.divide((ranking.hits & (_get_ranks(ranking) <= depth[:, None])).sum(axis=1), depth)


def _get_ranks(ranking: Ranking) -> NDArray[np.int64]:
    return np.arange(1, ranking.k + 1)


def _get_max_hits(ranking: Ranking) -> NDArray[np.int64]:
    return np.minimum(ranking.truth_sizes, ranking.k, dtype=np.int64)


def _sum_precisions(ranking: Ranking) -> PerUser:
    return np.asarray(
        (ranking.hits * ranking.hits.cumsum(axis=1) / _get_ranks(ranking)).sum(axis=1)
    )
