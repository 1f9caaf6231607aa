"""Accuracy on the items that a user has played before (repeat) and on the others (explore).

The same list is scored against each part of the ground truth. Users with an empty part are omitted.
"""

import numpy as np
from numpy.typing import NDArray

from benchbox import Ranking, about
from benchbox_builtin.references import get_bibtex

type PerUser = NDArray[np.float64]
type Part = tuple[NDArray[np.bool_], NDArray[np.int64]]

REPEAT_METRIC = about(
    citation="Tran et al., Transformers Meet ACT-R, 2024",
    bibtex=get_bibtex("tran2024"),
    requires_protocol={"repeats": True},
    omits_users=True,
)


@REPEAT_METRIC
def compute_repeat_recall(ranking: Ranking) -> PerUser:
    """Recall of the relevant items that the user played earlier."""
    return _compute_recall(*_select_repeats(ranking))


@REPEAT_METRIC
def compute_explore_recall(ranking: Ranking) -> PerUser:
    """Recall of the relevant items that are new to the user."""
    return _compute_recall(*_select_new_items(ranking))


@REPEAT_METRIC
def compute_repeat_ndcg(ranking: Ranking) -> PerUser:
    """nDCG of the relevant items that the user played earlier."""
    return _compute_ndcg(*_select_repeats(ranking))


@REPEAT_METRIC
def compute_explore_ndcg(ranking: Ranking) -> PerUser:
    """nDCG of the relevant items that are new to the user."""
    return _compute_ndcg(*_select_new_items(ranking))


@REPEAT_METRIC
def compute_repeat_ratio(ranking: Ranking) -> PerUser:
    """The share of the listed items that the user played earlier."""
    return _divide(ranking.is_repeat.sum(axis=1), (ranking.items >= 0).sum(axis=1))


def _select_repeats(ranking: Ranking) -> Part:
    return ranking.hits & ranking.is_repeat, ranking.repeat_sizes.astype(np.int64)


def _select_new_items(ranking: Ranking) -> Part:
    sizes = np.subtract(ranking.truth_sizes, ranking.repeat_sizes, dtype=np.int64)
    return ranking.hits & ~ranking.is_repeat, sizes


def _compute_recall(hits: NDArray[np.bool_], sizes: NDArray[np.int64]) -> PerUser:
    return _divide(hits.sum(axis=1), sizes)


def _compute_ndcg(hits: NDArray[np.bool_], sizes: NDArray[np.int64]) -> PerUser:
    discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    ideals = np.cumulative_sum(discounts, include_initial=True)
    return _divide((hits * discounts).sum(axis=1), ideals[sizes.clip(max=hits.shape[1])])


def _divide(numerators: NDArray[np.number], denominators: NDArray[np.number]) -> PerUser:
    return np.asarray(numerators / np.where(denominators > 0, denominators, np.nan))


METRICS = {
    "repeat-recall": compute_repeat_recall,
    "explore-recall": compute_explore_recall,
    "repeat-ndcg": compute_repeat_ndcg,
    "explore-ndcg": compute_explore_ndcg,
    "repeat-ratio": compute_repeat_ratio,
}
