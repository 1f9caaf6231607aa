"""The k largest entries in each row of a positive sparse matrix."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox_builtin.recommenders.sparse.chunks import CsrArrays


@njit(cache=True, nogil=True)
def prune_rows(matrix: CsrArrays, k: int) -> CsrArrays:
    """Keep the k largest entries of each row, in their stored order. Ties go to the lower index."""
    indptr, indices, data = matrix
    row_sizes = np.diff(indptr).astype(np.int64)
    kept_indptr = np.zeros(len(indptr), np.uint64)
    kept_indices = np.empty(np.minimum(row_sizes, k).sum() + 1, np.uint32)
    kept_data = np.empty(len(kept_indices), np.float32)
    capacity = row_sizes.max() + 1 if len(row_sizes) else 1
    keys, scratch = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    bits, count = data.view(np.uint32), np.uint64(0)
    for row, size in enumerate(row_sizes):
        start, threshold = indptr[row], np.int64(0)
        if size > k:
            for offset in range(np.uint64(size)):
                keys[offset] = _pack_key(bits[start + offset], indices[start + offset])
            threshold = _select_key(keys, scratch, np.uint64(size), np.uint64(k))
        for entry in range(start, indptr[row + 1]):
            kept_indices[count], kept_data[count] = indices[entry], data[entry]
            count += np.uint64(_pack_key(bits[entry], indices[entry]) >= threshold)
        kept_indptr[row + 1] = count
    return kept_indptr, kept_indices[:count], kept_data[:count]


@njit(cache=True, nogil=True, inline="always")
def _pack_key(value_bits: np.uint32, index: np.uint32) -> np.int64:
    """Return an integer that orders by value, then by lower index: positive floats sort as bits."""
    return (np.int64(value_bits) << 32) | (0xFFFFFFFF - np.int64(index))


@njit(cache=True, nogil=True)
def _select_key(
    keys: NDArray[np.int64], scratch: NDArray[np.int64], size: np.uint64, rank: np.uint64
) -> np.int64:
    """Return the `rank`-th largest of `size` distinct keys by quickselect. It overwrites both."""
    one, state = np.uint64(1), np.uint64(size)
    while True:
        # The pivot is the largest of a random sample, of a size that aims it just below `rank`.
        pivot = np.int64(0)
        for _ in range(max(one, size // (np.uint64(3) * rank))):
            state = state * np.uint64(6364136223846793005) + one
            pivot = max(pivot, keys[((state >> np.uint64(32)) * size) >> np.uint64(32)])
        above_count = np.uint64(0)
        for index in range(size):
            scratch[above_count] = keys[index]
            above_count += np.uint64(keys[index] > pivot)
        if above_count + one == rank:
            return pivot
        if above_count >= rank:
            keys, scratch, size = scratch, keys, above_count
        else:
            below_count = np.uint64(0)
            for index in range(size):
                key = keys[index]
                keys[below_count] = key
                below_count += np.uint64(key < pivot)
            size, rank = below_count, rank - above_count - one
