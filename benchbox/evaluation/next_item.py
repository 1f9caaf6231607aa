"""The next-item task: one row per query, whose ground truth is one play."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, override

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.contracts.sequences import Sequences, SequentialModel
from benchbox.contracts.sparse_product import SparseProduct
from benchbox.contracts.training import Factors, Model
from benchbox.data.ordering import compute_stable_order, concatenate_ranges, find_key_indices
from benchbox.data.sequences import load_sequences
from benchbox.evaluation.queries import Queries
from benchbox.ranking.contexts import MAX_BATCH_SIZE, bind_contexts, iterate_batches
from benchbox.runtime import progress, resources
from benchbox.splitting.queries import Targets, load_targets

if TYPE_CHECKING:
    from benchbox.ranking.selection import TopK


class NextItemQueries(Queries):
    @cached_property
    @override
    def users(self) -> IntArray:
        return self._targets.users.astype(np.int64)

    @cached_property
    @override
    def ground_truth(self) -> tuple[IntArray, IntArray]:
        return np.arange(len(self.users) + 1), self._targets.items

    @cached_property
    @override
    def pair_indices(self) -> IntArray:
        users, items = (
            self.split.get_pair_users(self.partition),
            self.split.get_pairs(self.partition)[1],
        )
        order = np.argsort(keys := users << 32 | items)
        return order[np.searchsorted(keys[order], self.users << 32 | self._targets.items)]

    @override
    def get_history(self, rows: IntArray) -> csr_array[np.bool_]:
        plays, sequences = self._first_plays_by_time, self._sequences
        starts = np.searchsorted(plays, sequences.starts[self.users[rows]])
        sizes = np.searchsorted(plays, self._targets.context_ends[rows]) - starts
        items = sequences.items[plays[concatenate_ranges(starts, sizes)]]
        entries = np.ones(len(items), bool), items, np.cumulative_sum(sizes, include_initial=True)
        history = csr_array(entries, shape=(len(rows), sequences.item_count))
        history.sort_indices()
        return history

    @override
    def find_repeats(self, rows: IntArray, items: IntArray) -> BoolArray:
        keys, plays = self._first_plays_by_pair
        indices = find_key_indices(keys, self.users[rows, None] << 32 | items)
        is_earlier = plays[indices] < self._targets.context_ends[rows, None]
        return np.asarray((indices >= 0) & is_earlier)

    @override
    def count_repeats(self, rows: IntArray) -> IntArray:
        return self._targets.is_repeat[rows].astype(np.int64)

    @override
    def rank_items(self, model: Model, k: int, rows: IntArray | None = None) -> TopK:
        from benchbox.ranking.selection import TopK, allocate_top_k
        from benchbox.ranking.top_k import select_top_k_with_scores

        rows = np.arange(len(self.users)) if rows is None else rows
        users, ends = self.users[rows], self._targets.context_ends[rows]
        is_masked, is_sequential = (
            self.split.protocol.masks_seen,
            isinstance(model, SequentialModel),
        )
        if not (is_masked or is_sequential):  # all queries of a user then get the same list
            distinct, inverse = np.unique_inverse(users)
            items, scores = super().rank_items(model, k, distinct)
            return TopK(items[inverse], scores[inverse])
        if is_sequential:
            batches = list(iterate_batches(users, ends))
        else:
            super().rank_items(model, k, users[:1])  # validates the model's type and shapes
            batches = np.array_split(np.arange(len(rows)), len(rows) // MAX_BATCH_SIZE + 1)
        top, threads = allocate_top_k(len(rows), k), resources.get_core_count()
        for done_count, batch in enumerate(batches, 1):
            empty_mask = csr_array((len(batch), self.split.shape[1]), dtype=bool)
            top.items[batch], top.scores[batch] = select_top_k_with_scores(
                self._select_rows(model, users[batch], ends[batch]),
                self.get_history(rows[batch]) if is_masked else empty_mask,
                k,
                threads=threads,
            )
            progress.report_progress("Ranking queries", done_count, len(batches))
        return top

    def _select_rows(self, model: Model, users: IntArray, ends: IntArray) -> Model:
        """Return the model whose row `r` is the query of `users[r]` with context end `ends[r]`."""
        match model:
            case SequentialModel():
                return bind_contexts(model, self._sequences, users, ends)
            case Factors():
                return Factors(np.asarray(model.users)[users], model.items)
            case SparseProduct():
                return SparseProduct(model.left.tocsr()[users], model.right)
        score: Callable[[IntArray], Any] = model
        return lambda rows: score(users[rows])

    @cached_property
    def _targets(self) -> Targets:
        return load_targets(self.split, self.partition)

    @cached_property
    def _sequences(self) -> Sequences:
        """The plays of all partitions, which no plugin may receive."""
        return load_sequences(self.split.entry.directory, self.split.shape[1])

    @cached_property
    def _first_plays_by_pair(self) -> tuple[IntArray, IntArray]:
        return _find_first_plays(self.split.entry.directory, self.split.shape[1])

    @cached_property
    def _first_plays_by_time(self) -> IntArray:
        return np.sort(self._first_plays_by_pair[1])


@lru_cache(1)  # a worker's consecutive tasks mostly share a split
def _find_first_plays(directory: Path, item_count: int) -> tuple[IntArray, IntArray]:
    """Return the pairs' sorted `user << 32 | item`, and the index of each pair's first play."""
    sequences = load_sequences(directory, item_count)
    order = compute_stable_order(sequences.rows, sequences.items)
    keys = sequences.rows[order] << 32 | sequences.items[order]
    is_first = np.diff(keys, prepend=-1) > 0
    return keys[is_first], order[is_first]
