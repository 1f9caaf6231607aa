"""Compiled loops that keep each user's best items, by descending score, then ascending item."""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

from benchbox.contracts.arrays import BoolArray, FloatArray, IntArray
from benchbox.runtime.kernels import compile_loop

type Seen = csr_array[np.bool_]

STRIDE = 32


class TopK(NamedTuple):
    """Each user's best items in rank order, with shape (users, k)."""

    #: int32, padded with -1.
    items: IntArray
    #: float64, padded with -inf.
    scores: FloatArray


@njit(cache=True, nogil=True, inline="always")
def insert_item(scores: FloatArray, items: IntArray, user: int, score: float, item: int) -> None:
    """Insert an item into a sorted row. The loops are branch-free, so that they vectorize."""
    k, rank = np.uint64(scores.shape[1]), np.uint64(0)
    for index in range(k):
        current = scores[user, index]
        rank += np.uint64((current > score) | ((current == score) & (items[user, index] < item)))
    if rank < k:
        for offset in range(np.uint64(1), k - rank):
            scores[user, k - offset] = scores[user, k - offset - np.uint64(1)]
            items[user, k - offset] = items[user, k - offset - np.uint64(1)]
        scores[user, rank], items[user, rank] = score, item


@njit(fastmath={"reassoc", "contract"})
def _compute_dot(left: FloatArray, row: int, right: FloatArray, column: int) -> float:
    total = 0.0
    for factor in range(left.shape[1]):
        total += np.float64(left[row, factor]) * np.float64(right[column, factor])
    return total


@compile_loop
def scan_tile(
    tile: FloatArray,
    active: IntArray,
    user_factors: FloatArray,
    item_factors: FloatArray,
    tile_items: IntArray,
    error_bounds: FloatArray,
    seen_starts: IntArray,
    seen_keys: IntArray,
    first_keys: IntArray,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """Scan a tile of single-precision scores, `active` users × consecutive columns.

    The tile only selects candidates. Each is scored again in double precision, so that neither the
    order nor a tie depends on BLAS rounding. `first_keys` has the key of each row's first column,
    and `seen_starts` advances past the `seen_keys` of the scanned columns.
    """
    width, last = tile.shape[1], scores.shape[1] - 1
    for row in range(len(active)):
        user = active[row]
        cursor = seen_starts[user]
        while seen_keys[cursor] < first_keys[row] + width:
            tile[row, seen_keys[cursor] - first_keys[row]] = -np.inf
            cursor += 1
        seen_starts[user] = cursor
        threshold = np.float32(scores[user, last] - error_bounds[row])
        for start in range(0, width, STRIDE):
            has_candidate = False
            for offset in range(STRIDE):
                has_candidate |= tile[row, np.uint64(start + offset)] > threshold
            if has_candidate:
                for column in range(start, start + STRIDE):
                    if tile[row, column] > threshold and tile_items[column] >= 0:
                        exact = _compute_dot(user_factors, user, item_factors, column)
                        insert_item(scores, items, user, exact, tile_items[column])
                        threshold = np.float32(scores[user, last] - error_bounds[row])


@njit(cache=True, nogil=True)
def scan_rows(
    values: FloatArray,
    starts: IntArray,
    columns: IntArray,
    seen_starts: IntArray,
    seen_items: IntArray,
    allowed: BoolArray,
    scores: FloatArray,
    items: IntArray,
) -> None:
    """Scan scores in CSR layout; empty `columns` means that the rows are dense."""
    last = scores.shape[1] - 1
    for user in range(len(starts) - 1):
        cursor = seen_starts[user]
        for entry in range(starts[user], starts[user + 1]):
            # Items are in ascending order, so one that ties with the k-th ranks after it.
            if values[entry] > scores[user, last]:
                item = columns[entry] if len(columns) else entry - starts[user]
                while cursor < seen_starts[user + 1] and seen_items[cursor] < item:
                    cursor += 1
                is_seen = cursor < seen_starts[user + 1] and seen_items[cursor] == item
                if allowed[item] and not is_seen:
                    insert_item(scores, items, user, values[entry], item)


@njit(cache=True, nogil=True)
def order_by_thresholds(values: FloatArray, thresholds: FloatArray, top_items: IntArray) -> None:
    """Fill `top_items`, given each row's k-th best score. Ranks are computed by counting."""
    k = top_items.shape[1]
    scores, items = np.empty(k + 1, values.dtype), np.empty(k + 1, np.int32)
    for user, threshold in enumerate(thresholds):
        above = np.uint64(0)
        for item in range(values.shape[1]):
            scores[above], items[above] = values[user, item], item
            above += np.uint64(values[user, item] > threshold)
        scores[above:] = -np.inf
        for index in range(above):
            rank, score, item = np.int32(0), scores[index], items[index]
            for other in range(k):
                wins = (scores[other] > score) | ((scores[other] == score) & (items[other] < item))
                rank = np.int32(rank + wins)
            top_items[user, rank] = item
        for item in range(values.shape[1] if threshold > -np.inf else 0):
            if values[user, item] == threshold and above < k:
                top_items[user, above] = item
                above += np.uint64(1)


def allocate_top_k(user_count: int, k: int) -> TopK:
    return TopK(np.full((user_count, k), -1, np.int32), np.full((user_count, k), -np.inf))
