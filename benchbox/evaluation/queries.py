"""The rows that a model ranks items for, with their ground truth."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.contracts.sequences import Sequences, SequentialModel
from benchbox.contracts.training import Model
from benchbox.ranking.contexts import bind_sequences
from benchbox.runtime import resources
from benchbox.schemas.artifacts import Partition
from benchbox.splitting.split import Split

if TYPE_CHECKING:
    from benchbox.ranking.selection import TopK


@dataclass
class Queries:
    """The top-k task: one row per kept user. Another task overrides these members."""

    split: Split
    partition: Partition
    #: Returns the training plays, which are the contexts of a sequential model.
    get_sequences: Callable[[], Sequences] | None = field(default=None, kw_only=True)

    @cached_property
    def users(self) -> IntArray:
        """Each row's index among the kept users, in non-decreasing order."""
        return np.arange(self.split.shape[0])

    @cached_property
    def ground_truth(self) -> tuple[IntArray, IntArray]:
        """CSR `indptr` and `indices` by row. Indices may exceed the catalogue."""
        return self.split.get_pairs(self.partition)

    @cached_property
    def pair_indices(self) -> IntArray:
        """Each ground-truth entry's index among the partition's pairs, which signals follow."""
        return np.arange(len(self.ground_truth[1]))

    def get_history(self, rows: IntArray) -> csr_array[np.bool_]:
        """Return the items known to be played before each of `rows`."""
        return self._training_pattern[rows]

    def find_repeats(self, rows: IntArray, items: IntArray) -> BoolArray:
        """Return whether each of `items`, of shape (rows, k), is in its row's history."""
        indices = np.arange(len(rows)).repeat(items.shape[1]), items.ravel()
        is_repeat = np.asarray(self.get_history(rows)[indices]) if items.size else items.ravel() > 0
        return np.asarray(is_repeat.reshape(items.shape) & (items >= 0))

    def count_repeats(self, rows: IntArray) -> IntArray:
        """Return the number of each row's ground-truth items that are in its history."""
        starts, items = self.ground_truth
        history, is_known = self.get_history(rows), items < self.split.shape[1]
        entries = is_known, np.where(is_known, items, 0), starts
        ground_truth = csr_array(entries, shape=(len(starts) - 1, history.shape[1]))[rows]
        return np.asarray(ground_truth.multiply(history).sum(axis=1), np.int64)

    def rank_items(self, model: Model, k: int, rows: IntArray | None = None) -> TopK:
        from benchbox.ranking.top_k import select_top_k_with_scores

        if isinstance(model, SequentialModel) and self.get_sequences:
            model = bind_sequences(model, self.get_sequences())
        allowed, threads = self.split.get_candidates(self.partition), resources.get_core_count()
        return select_top_k_with_scores(
            model, self._mask, k, users=rows, allowed=allowed, threads=threads
        )

    @cached_property
    def _training_pattern(self) -> csr_array[np.bool_]:
        return self.split.get_training_pattern()

    @cached_property
    def _mask(self) -> csr_array[np.bool_]:
        return self.split.get_mask(self.partition)
