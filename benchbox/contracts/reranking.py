"""The input of a re-ranker."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from benchbox.contracts.arrays import BoolArray, FloatArray, IntArray, make_read_only
from benchbox.contracts.groups import GroupData

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, kw_only=True)
class Candidates(GroupData):
    """A recommender's best items for each row, which is a user or a next-item query.

    A re-ranker returns an int array of shape (rows, k). Each row holds distinct items from that
    row of `items`, followed by -1 if there are fewer than k. No input may be modified.
    A call has at most one row per user, so a user's queries arrive in several calls.

    Attributes
    ----------
    items : int array of shape (rows, candidates)
        Catalogue indices by descending score, padded with -1. There are at least k columns.
    scores : float array of shape (rows, candidates)
        The recommender's scores, padded with -inf.
    k : int
        The length of the lists to return: the largest cutoff of the suite's metrics.
    users : int array of shape (rows,)
        Each row's index into `user_ids`.
    is_rankable : bool array of shape (items,)
        The items that the protocol lets a recommender rank.
    seed : int
    training, popularity, user_ids, item_ids
        As in `GroupData`.
    """

    items: IntArray
    scores: FloatArray
    k: int
    users: IntArray
    is_rankable: BoolArray
    seed: int = 1
    _get_history: Callable[[], csr_array[np.bool_]] | None = None

    @cached_property
    def history(self) -> csr_array[np.bool_]:
        """bool csr_array of shape (rows, items): the training pairs, or the query's context."""
        return self._get_history() if self._get_history else self.training[self.users]

    @cached_property
    def relevance(self) -> FloatArray:
        """float array of shape (rows, candidates): `scores`, min-max scaled in each row.

        Padding is -inf, and a row of equal scores is 0.
        """
        is_valid, scores = self.items >= 0, self.scores
        low = scores.min(axis=1, keepdims=True, where=is_valid, initial=np.finfo(scores.dtype).max)
        width = scores[:, :1] - low
        relevance = np.subtract(scores, low, dtype=np.float64)
        relevance /= np.where(width > 0, width, 1)
        return make_read_only(relevance)
