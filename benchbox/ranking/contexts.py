"""Top-k selection for sequential models, which receive copies of the plays before each target."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from benchbox.contracts.arrays import IntArray
from benchbox.contracts.sequences import PLAY_FIELDS, Contexts, Sequences, SequentialModel
from benchbox.data.ordering import concatenate_ranges

MAX_BATCH_SIZE = 8192


def copy_contexts(
    model: SequentialModel, sequences: Sequences, users: IntArray, ends: IntArray
) -> Contexts:
    """Return each user's plays before the index in `ends`. No array is a view of `sequences`."""
    starts = sequences.starts[users]
    if model.session_only:
        sessions = sequences.session_starts
        starts = sessions[np.searchsorted(sessions, ends) - 1]
    if model.max_length:
        starts = np.maximum(starts, ends - min(model.max_length, len(sequences.items)))
    plays = concatenate_ranges(starts, ends - starts)
    columns = {name: getattr(sequences, name)[plays] for name in PLAY_FIELDS}
    offsets = np.cumulative_sum(ends - starts, include_initial=True)
    columns["is_session_start"][offsets[:-1]] = True
    return Contexts(users=users.copy(), starts=offsets, item_count=sequences.item_count, **columns)


def bind_contexts(
    model: SequentialModel, sequences: Sequences, users: IntArray, ends: IntArray
) -> Callable[[IntArray], Any]:
    """Return a scoring function whose row `r` has the context of `users[r]` before `ends[r]`."""
    get_contexts = partial(copy_contexts, model, sequences)
    return lambda rows: model.score(get_contexts(users[rows], ends[rows]))


def bind_sequences(model: SequentialModel, sequences: Sequences) -> Callable[[IntArray], Any]:
    """Return a scoring function of users, whose contexts are their whole rows of `sequences`."""
    return bind_contexts(model, sequences, np.arange(len(sequences)), sequences.starts[1:])


def iterate_batches(users: IntArray, ends: IntArray) -> Iterator[IntArray]:
    """Yield indices of queries: at most one per user in a batch, and each user's in time order.

    A later context of a user contains the earlier queries' targets, so a model must not see it yet.
    """
    order = np.argsort(ends, kind="stable")  # by user too, as users' plays are consecutive
    rounds = np.arange(len(order)) - np.searchsorted(users[order], users[order])
    order = order[np.argsort(rounds, kind="stable")]
    for batch in np.split(order, np.cumsum(np.bincount(rounds))[:-1]):
        for start in range(0, len(batch), MAX_BATCH_SIZE):
            yield batch[start : start + MAX_BATCH_SIZE]
