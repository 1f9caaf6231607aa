"""The input of a metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from benchbox.contracts.arrays import BoolArray, FloatArray, IntArray, make_read_only
from benchbox.contracts.hooks import Options

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

type Signal = str | Callable[..., Any]


@dataclass(frozen=True)
class EvaluationData:
    """What all rankings of one partition of one split are evaluated against."""

    #: Each row's index among the kept users. A row is a user or, in the next-item task, a query.
    row_users: IntArray
    #: Per row, including relevant items outside the catalogue.
    truth_sizes: IntArray
    ground_truth: csr_array[np.bool_]
    training: csr_array[np.bool_]
    get_history: Callable[[IntArray], csr_array[np.bool_]]
    #: Takes rows and items of shape (rows, k), and returns whether each is in the row's history.
    find_repeats: Callable[[IntArray, IntArray], BoolArray]
    #: Returns the number of each row's relevant items that are in its history.
    count_repeats: Callable[[IntArray], IntArray]
    user_ids: Sequence[str]
    item_ids: Sequence[str]
    popularity: IntArray
    candidates: BoolArray
    #: Returns a signal's value for each ground-truth pair, given its options.
    signal: Callable[[Signal, Options], FloatArray]
    features: Callable[[str, Options], pd.DataFrame]
    #: Returns the `features` and `groups` that a metric's entry names.
    get_inputs: Callable[[Any], Options] = lambda metric: {}

    @cached_property
    def history_popularity(self) -> FloatArray:
        """The mean popularity of each row's history, computed once for all resamples."""
        history = self.get_history(np.arange(len(self.row_users)))
        with np.errstate(invalid="ignore"):
            return np.asarray(history @ self.popularity / np.diff(history.indptr))


class Ranking:
    """Top-k recommendations with their ground truth. All arrays are read-only.

    Items are column indices of the catalogue, and a list shorter than k is padded with -1.
    Evaluated users are the kept users who have ground truth. In the next-item task, read "query"
    for "user" in all shapes.

    Attributes
    ----------
    k : int
    lists : int array of shape (kept users, k)
        The recommendations of all kept users, with or without ground truth.
    all_training : bool csr_array of shape (kept users, items)
        The training pairs of all kept users, also in a resample or a group.
    item_ids : sequence of str of length items
    popularity : int array of shape (items,)
        Each item's number of training listeners.
    """

    def __init__(
        self,
        data: EvaluationData,
        rows: IntArray,
        items: IntArray,
        pair_indices: IntArray,
        scores: FloatArray | None = None,
    ) -> None:
        self.data = data
        self.rows = rows
        self._pair_indices = pair_indices  # of each item among the ground-truth pairs, or -1
        self._scores = np.broadcast_to(np.nan, items.shape) if scores is None else scores
        self.item_ids = data.item_ids
        self.all_training = data.training
        self.lists = make_read_only(items)
        self.k = items.shape[1]
        self.popularity = make_read_only(data.popularity)

    @cached_property
    def items(self) -> IntArray:
        """int array of shape (evaluated users, k): the recommendations."""
        return make_read_only(self.lists.take(self._evaluated, axis=0))

    @cached_property
    def hits(self) -> BoolArray:
        """bool array of shape (evaluated users, k): whether each item is relevant."""
        return make_read_only(self._evaluated_pairs >= 0)

    @cached_property
    def truth_sizes(self) -> IntArray:
        """int array of shape (evaluated users,): the number of relevant items."""
        return make_read_only(self.data.truth_sizes[self.rows[self._evaluated]])

    @cached_property
    def exposure(self) -> IntArray:
        """int array of shape (candidate items,): how often each is in `lists`, zeros included."""
        counts = np.bincount(self.lists.ravel() + 1, minlength=len(self.popularity) + 1)
        return make_read_only(counts[1:][self.data.candidates])

    @cached_property
    def training(self) -> csr_array[np.bool_]:
        """bool csr_array of shape (evaluated users, items): the training pairs, or the context."""
        return self.data.get_history(self.rows[self._evaluated])

    @cached_property
    def training_popularity(self) -> FloatArray:
        """float array of shape (evaluated users,): the mean `popularity` in `training`, or NaN."""
        return make_read_only(self.data.history_popularity[self.rows[self._evaluated]])

    @cached_property
    def is_repeat(self) -> BoolArray:
        """bool array of shape (evaluated users, k): whether each item is in `training`."""
        return make_read_only(self.data.find_repeats(self.rows[self._evaluated], self.items))

    @cached_property
    def repeat_sizes(self) -> IntArray:
        """int array of shape (evaluated users,): the number of relevant items played earlier."""
        return make_read_only(self.data.count_repeats(self.rows[self._evaluated]))

    @cached_property
    def ground_truth(self) -> csr_array[np.bool_]:
        """bool csr_array of shape (evaluated users, items): the relevant catalogue items."""
        return self.data.ground_truth[self.rows[self._evaluated]]

    @cached_property
    def scores(self) -> FloatArray:
        """float array of shape (evaluated users, k): the recommender's scores; -inf for padding."""
        return make_read_only(self._scores.take(self._evaluated, axis=0))

    @cached_property
    def evaluated_users(self) -> IntArray:
        """int array of shape (evaluated users,): their indices among the kept users."""
        return make_read_only(self.data.row_users[self.rows[self._evaluated]])

    @cached_property
    def user_ids(self) -> Sequence[str]:
        """sequence of str of length evaluated users."""
        return tuple(map(self.data.user_ids.__getitem__, self.evaluated_users.tolist()))

    @cached_property
    def hit_items(self) -> IntArray:
        """int array of shape (hits,): equal to `items[hits]`."""
        return make_read_only(self.items.ravel()[self._hit_indices])

    def at_hits(self, signal: Signal, **options: Any) -> FloatArray:
        """Return a signal's value on the test set at each hit.

        Parameters
        ----------
        signal : str or callable
            A signal's name or function.
        **options
            The signal's options.

        Returns
        -------
        float array of shape (hits,), in the order of `hit_items`
        """
        return self.data.signal(signal, options)[self._evaluated_pairs.ravel()[self._hit_indices]]

    def features(self, name: str, **options: Any) -> pd.DataFrame:
        """Return the output of a features plugin.

        Parameters
        ----------
        name : str
            The plugin's name.
        **options
            The plugin's options.

        Returns
        -------
        pandas.DataFrame of shape (items, features), with zeros for items without features
        """
        return self.data.features(name, options).copy()

    def select_rows(self, indices: IntArray) -> Ranking:
        """Return the ranking of a subset of the rows of `lists`, for resampling."""
        arrays = self.rows, self.lists, self._pair_indices
        rows, items, pair_indices = (array.take(indices, axis=0) for array in arrays)
        return Ranking(self.data, rows, items, pair_indices, self._scores[indices])

    def replace_rows(self, other: Ranking, mask: BoolArray) -> Ranking:
        """Return this ranking with `other`'s rows where `mask`, for permutation tests."""
        items = np.where(mask[:, None], other.lists, self.lists)
        pair_indices = np.where(mask[:, None], other._pair_indices, self._pair_indices)
        scores = np.where(mask[:, None], other._scores, self._scores)
        return Ranking(self.data, self.rows, items, pair_indices, scores)

    @cached_property
    def _evaluated(self) -> IntArray:
        return np.flatnonzero(self.data.truth_sizes[self.rows])

    @cached_property
    def _evaluated_pairs(self) -> IntArray:
        return self._pair_indices.take(self._evaluated, axis=0)

    @cached_property
    def _hit_indices(self) -> IntArray:
        return np.flatnonzero(self.hits)
