"""The batches of one epoch, in the formats of RecBole's data loaders."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from benchbox import InputError, Training
from benchbox_builtin.recommenders.recbole.adapters import (
    ITEM,
    LABEL,
    NEGATIVE,
    USER,
    Batch,
    DatasetAdapter,
)

MAX_DRAW_COUNT = 50


class BatchSampler:
    def __init__(
        self, training: Training, dataset: DatasetAdapter, batch_size: int, device: torch.device
    ) -> None:
        pairs = training.weights.tocoo()
        self._users, self._items = (ids.astype(np.int64) + 1 for ids in (pairs.row, pairs.col))
        self._weights, self._keys = pairs.data, self._users << 32 | self._items
        # Cold items are excluded: sampling them only as negatives would identify them.
        self._candidate_items = np.unique(self._items)
        self._dataset, self._batch_size = dataset, batch_size
        self._rng = np.random.default_rng(training.seed)
        self._to_tensor = partial(torch.as_tensor, device=device)

    def sample_users(self) -> Iterator[Batch]:
        for users in self._make_batches(self._batch_size, np.unique(self._users)):
            yield {USER: users[0]}

    def sample_triples(self) -> Iterator[Batch]:
        for users, items, negatives in self._make_batches(self._batch_size, *self._draw_triples()):
            yield {USER: users, ITEM: items, NEGATIVE: negatives}

    def sample_pairs(self) -> Iterator[Batch]:
        triples = self._draw_triples()
        for users, items, negatives in self._make_batches(self._batch_size // 2, *triples):
            labels = torch.cat([torch.ones_like(users), torch.zeros_like(users)]).float()
            batch = self._dataset.create_batch(users.repeat(2), torch.cat([items, negatives]))
            yield batch | {LABEL: labels}

    def sample_played_pairs(self) -> Iterator[Batch]:
        labels = (self._weights >= 2).astype(np.float32)
        if labels.all() or not labels.any():
            raise InputError(
                'negatives = "played-once" needs pairs with a weight below 2 and of 2 or more. '
                'Use signal = "playcounts" and min_plays_per_pair = 1.'
            )
        columns = self._users, self._items, labels
        for users, items, label in self._make_batches(self._batch_size, *columns):
            if len(users) > 1:  # KD_DAGFM fails on a batch of one pair
                yield self._dataset.create_batch(users, items) | {LABEL: label}

    def _draw_triples(self) -> list[NDArray[Any]]:
        """Draw an unplayed item for each pair, and omit the pairs for which none was found."""
        negatives, pending = np.empty_like(self._items), np.arange(len(self._items))
        for _ in range(MAX_DRAW_COUNT):
            if len(pending):
                negatives[pending] = drawn = self._rng.choice(self._candidate_items, len(pending))
                keys = self._users[pending] << 32 | drawn
                indices = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
                pending = pending[self._keys[indices] == keys]
        return [np.delete(ids, pending) for ids in (self._users, self._items, negatives)]

    def _make_batches(
        self, batch_size: int, *columns: NDArray[Any]
    ) -> Iterator[tuple[torch.Tensor, ...]]:
        order = self._rng.permutation(len(columns[0]))
        if len(order):
            batches = (self._to_tensor(column[order]).split(batch_size) for column in columns)
            yield from zip(*batches, strict=True)
