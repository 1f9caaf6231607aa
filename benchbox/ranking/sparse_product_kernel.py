"""Compiled loops that sum one row of a sparse product at a time, and select its top k."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox.contracts.arrays import BoolArray, FloatArray, IntArray
from benchbox.ranking.selection import STRIDE, insert_item

type CsrArrays = tuple[NDArray[np.uint64], NDArray[np.uint32], NDArray[np.float32]]

#: A row is tracked sparsely if it has this many columns or more for each term of its sum.
COLUMNS_PER_TERM = 2
MAX_COUNTED_RATIO = 6  # of the collected items to k
MIN_POSITIVE, MIN_FINITE = np.finfo(np.float32).smallest_subnormal, np.finfo(np.float32).min


@njit(cache=True, nogil=True)
def rank_rows(
    users: IntArray,
    left: CsrArrays,
    right: CsrArrays,
    dense_right: FloatArray,
    mask: CsrArrays,
    allowed: BoolArray,
    scores: FloatArray,
    items: IntArray,
) -> None:
    (left_indptr, left_indices, _), right_indptr = left, right[0]
    mask_indptr, mask_indices, _ = mask
    k, item_count, one = scores.shape[1], len(allowed), np.uint64(1)
    maxima = np.empty(-(-2 * k // STRIDE) * STRIDE, np.float32)
    # Items that are masked or not allowed start at -inf, and stay there.
    initial = np.full(item_count + len(maxima), -np.inf, np.float32)
    candidates = np.flatnonzero(allowed)
    for item in candidates:
        initial[item] = 0
    sums, values = initial.copy(), np.empty_like(initial)
    all_items, touched = np.arange(len(sums), dtype=np.uint32), np.empty(len(sums), np.uint32)
    best = best_scores, best_items = np.empty_like(sums), np.empty(len(sums), np.int32)
    for row, user in enumerate(users):
        for entry in range(mask_indptr[user], mask_indptr[user + 1]):
            sums[mask_indices[entry]] = -np.inf
        term_count, touched_count = np.int64(dense_right.size), np.uint64(0)
        for entry in range(left_indptr[user], left_indptr[user + 1]):
            inner = left_indices[entry]
            term_count += np.int64(right_indptr[inner + one] - right_indptr[inner])
        is_sparse = term_count * COLUMNS_PER_TERM < item_count
        if is_sparse:
            touched_count = _accumulate_row(left, user, right, sums, touched)
        elif dense_right.size:
            _accumulate_dense_row(left, user, dense_right, sums)
        else:
            _accumulate_row(left, user, right, sums, None)

        # Of the items that score 0, only the first k can be listed.
        zero_count = np.uint64(0)
        for item in candidates:
            best_items[zero_count] = item
            zero_count += np.uint64(sums[item] == 0)
            if zero_count == k:
                break
        best_scores[:zero_count] = 0

        if is_sparse:
            for index in range(touched_count):
                values[index], sums[touched[index]] = sums[touched[index]], 0
            values[touched_count : touched_count + np.uint64(len(maxima))] = -np.inf
            for entry in range(mask_indptr[user], mask_indptr[user + 1]):
                sums[mask_indices[entry]] = initial[mask_indices[entry]]
            count = _collect_best(
                values, touched, np.int64(touched_count), k, maxima, best, zero_count
            )
        else:
            count = _collect_best(
                sums, all_items, np.int64(item_count), k, maxima, best, zero_count
            )
            for index in range(item_count):
                sums[index] = initial[index]

        if count > MAX_COUNTED_RATIO * k:
            for index in range(count):
                insert_item(scores, items, row, best_scores[index], best_items[index])
            continue
        # Each rank is counted in vector registers, which is quicker than sorting so few items.
        for index in range(count):
            rank, score, column = np.int32(0), best_scores[index], best_items[index]
            for other in range(count):
                is_tie = (best_scores[other] == score) & (best_items[other] < column)
                rank = np.int32(rank + ((best_scores[other] > score) | is_tie))
            if rank < k:
                scores[row, rank], items[row, rank] = score, column


@njit(cache=True, nogil=True)
def _accumulate_row(
    left: CsrArrays, user: int, right: CsrArrays, sums: FloatArray, touched: IntArray | None
) -> np.uint64:
    """Add the user's scores to `sums`. List the items that were 0 in `touched`, and count them."""
    left_indptr, left_indices, left_data = left
    right_indptr, right_indices, right_data = right
    count = np.uint64(0)
    for entry in range(left_indptr[user], left_indptr[user + 1]):
        inner, weight = left_indices[entry], left_data[entry]
        for term in range(right_indptr[inner], right_indptr[inner + np.uint64(1)]):
            item = right_indices[term]
            previous = sums[item]
            sums[item] = previous + weight * right_data[term]
            if touched is not None:
                touched[count] = item
                count += np.uint64(previous == 0)
    return count


@njit(cache=True, nogil=True)
def _accumulate_dense_row(left: CsrArrays, user: int, right: FloatArray, sums: FloatArray) -> None:
    indptr, indices, data = left
    for entry in range(indptr[user], indptr[user + 1]):
        inner, weight = indices[entry], data[entry]
        for item in range(right.shape[1]):
            sums[item] += weight * right[inner, item]


@njit(cache=True, nogil=True)
def _collect_best(
    values: FloatArray,
    columns: IntArray,
    size: np.int64,
    k: int,
    maxima: FloatArray,
    best: tuple[FloatArray, IntArray],
    zero_count: np.uint64,
) -> np.uint64:
    """Collect a superset of the k best of `size` values and `zero_count` zeros; return its size.

    `best` starts with the zeros, and `values` is padded with `len(maxima)` times -inf. The k-th
    largest of the maxima of 2k or more groups is a bound that few more than k values reach.
    """
    group_count, (best_scores, best_items) = len(maxima), best
    maxima[:] = -np.inf
    for first in range(0, size, group_count):
        for group in range(group_count):
            value, maximum = values[np.uint64(first + group)], maxima[group]
            maxima[group] = value if value > maximum else maximum
    bound = MIN_POSITIVE if zero_count == k else MIN_FINITE
    for maximum in maxima:
        rank = np.int32(0)
        for group in range(group_count):
            rank = np.int32(rank + (maxima[group] >= maximum))
        bound = max(bound, maximum if rank >= k else bound)
    count = np.uint64(0) if bound > MIN_POSITIVE else zero_count
    for group in range(group_count):
        if maxima[group] >= bound:
            for index in range(np.uint64(group), np.uint64(size), np.uint64(group_count)):
                best_scores[count], best_items[count] = values[index], columns[index]
                count += np.uint64((values[index] >= bound) & (values[index] != 0))
    return count
