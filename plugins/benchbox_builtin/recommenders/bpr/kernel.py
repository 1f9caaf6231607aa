"""BPR's compiled loops: drawing triples, and one gradient step for each."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox_builtin.recommenders.als.vectors import load, prefetch, store, sum_lanes
from benchbox_builtin.recommenders.sparse.chunks import CsrArrays

#: Rows of user, positive item and negative item.
type Triples = NDArray[np.uint32]

PREFETCH_DISTANCE = 6
ONE = np.float32(1)


@njit(cache=True, nogil=True)
def sample_triples(
    matrix: CsrArrays,
    first_user: int,
    stop_user: int,
    shuffled_items: NDArray[np.uint32],
    item_groups: NDArray[np.uint8],
    group_count: int,
    seed: np.uint64,
) -> tuple[Triples, NDArray[np.int64], NDArray[np.int64]]:
    """Draw a negative for each pair of the users, and return the triples with each group's range.

    Group g is `shuffled_items[g::group_count]`. A draw whose negative is a positive is discarded.
    The order within a group is random.
    """
    indptr, indices, _ = matrix
    sizes = np.zeros(group_count, np.int64)
    for pair in range(indptr[first_user], indptr[stop_user]):
        sizes[item_groups[indices[pair]]] += 1
    starts = np.cumsum(sizes) - sizes
    stops, triples = starts.copy(), np.empty((sizes.sum(), 3), np.uint32)
    group_sizes = (len(shuffled_items) - np.arange(group_count) + group_count - 1) // group_count
    is_positive = np.zeros(len(shuffled_items), np.bool_)
    for user in range(first_user, stop_user):
        for pair in range(indptr[user], indptr[user + 1]):
            is_positive[indices[pair]] = True
        for pair in range(indptr[user], indptr[user + 1]):
            group, counter = item_groups[indices[pair]], 2 * np.int64(pair)
            member = _draw_integer(seed, counter, group_sizes[group])
            negative = shuffled_items[member * np.uint64(group_count) + group]
            if not is_positive[negative]:
                # The inside-out Fisher-Yates shuffle.
                start, last = starts[group], stops[group]
                row = np.uint64(start) + _draw_integer(seed, counter + 1, last - start + 1)
                for column in range(3):
                    triples[np.uint64(last), column] = triples[row, column]
                triples[row, 0], triples[row, 1], triples[row, 2] = user, indices[pair], negative
                stops[group] = last + 1
        for pair in range(indptr[user], indptr[user + 1]):
            is_positive[indices[pair]] = False
    return triples, starts, stops


@njit(cache=True, nogil=True, inline="always")
def _draw_integer(seed: np.uint64, counter: Any, bound: Any) -> np.uint64:
    """Return output number `counter` of the generator SplitMix64, scaled to below `bound`."""
    state = seed + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((state >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@njit(cache=True, nogil=True, error_model="numpy")
def apply_updates(
    users: NDArray[np.float32],
    items: NDArray[np.float32],
    lines: tuple[int, ...],
    learning_rate: np.float32,
    regularization: np.float32,
    triples: Triples,
) -> None:
    """Take one step for each triple, in order. `len(lines)` is the row width in cache lines."""
    decay = ONE - learning_rate * regularization
    for row in range(len(triples)):
        ahead = min(row + PREFETCH_DISTANCE, len(triples) - 1)
        prefetch(users, triples[ahead, 0], lines)
        prefetch(items, triples[ahead, 1], lines)
        prefetch(items, triples[ahead, 2], lines)
        user, positive, negative = triples[row, 0], triples[row, 1], triples[row, 2]
        x: Any = load(users, user, lines)
        difference: Any = load(items, positive, lines) + (-ONE) * load(items, negative, lines)
        step = learning_rate / (ONE + np.exp(sum_lanes(x * difference)))
        store(users, user, decay * x + step * difference)
        store(items, positive, decay * load(items, positive, lines) + step * x)
        store(items, negative, decay * load(items, negative, lines) + (-step) * x)
