"""The product of two non-negative sparse matrices, a bounded chunk of rows at a time."""

from collections.abc import Callable

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox_builtin.recommenders.als.vectors import LANES, prefetch
from benchbox_builtin.recommenders.sparse.chunks import (
    CsrArrays,
    Matrix,
    get_csr_arrays,
    map_chunks,
    split_rows,
)

CHUNK_ENTRIES = 1 << 18
PREFETCH_DISTANCE = np.uint64(4)


class ChunkedProduct:
    """The off-diagonal entries of the square matrix `left @ right`, which is never held whole."""

    def __init__(self, left: Matrix, right: Matrix) -> None:
        self.left, self.right = get_csr_arrays(left), get_csr_arrays(right)
        self.size = left.shape[0]
        term_counts = np.diff(right.indptr)[left.indices]
        totals = np.cumulative_sum(term_counts, dtype=np.int64, include_initial=True)
        #: An upper bound on the entries in each row.
        self.row_bounds = np.minimum(np.diff(totals[left.indptr]), self.size)
        self.chunks = split_rows(self.row_bounds, max(CHUNK_ENTRIES, 4 * self.size))

    def multiply(self, rows: slice) -> CsrArrays:
        """Return the given rows. The indices within a row are not sorted."""
        return _multiply_rows(self.left, self.right, rows.start, self.row_bounds[rows], self.size)

    def map[R](self, function: Callable[[slice, CsrArrays], R], threads: int) -> list[R]:
        """Return `function(rows, entries)` for each chunk."""
        return map_chunks(lambda rows: function(rows, self.multiply(rows)), self.chunks, threads)


@njit(cache=True, nogil=True)
def _multiply_rows(
    left: CsrArrays, right: CsrArrays, first_row: int, row_bounds: NDArray[np.int64], size: int
) -> CsrArrays:
    left_indptr, left_indices, left_data = left
    right_indptr, right_indices, right_data = right
    indptr = np.zeros(len(row_bounds) + 1, np.uint64)
    indices = np.empty(row_bounds.sum() + 1, np.uint32)
    data = np.empty(len(indices), np.float32)
    sums, count, one = np.zeros(size, np.float32), np.uint64(0), np.uint64(1)
    touched, last_entry = np.empty(size, np.uint32), np.uint64(len(left_indices) - 1)
    for offset, bound in enumerate(row_bounds):
        row = first_row + offset
        is_sparse, touched_count = bound < size, np.uint64(0)
        for entry in range(left_indptr[row], left_indptr[row + 1]):
            ahead = right_indptr[left_indices[min(entry + PREFETCH_DISTANCE, last_entry)]]
            for line in range(2):
                prefetch(right_indices, np.int64(ahead) // LANES + line, (0,))
                prefetch(right_data, np.int64(ahead) // LANES + line, (0,))
            inner, weight = left_indices[entry], left_data[entry]
            for term in range(right_indptr[inner], right_indptr[inner + one]):
                column = right_indices[term]
                previous = sums[column]
                sums[column] = previous + weight * right_data[term]
                if is_sparse:
                    touched[touched_count] = column
                    touched_count += np.uint64(previous == 0)
        sums[row] = 0
        # Every sum is written, and `count` advances past the positive ones, without a branch.
        for index in range(touched_count if is_sparse else np.uint64(size)):
            column = touched[index] if is_sparse else np.uint32(index)
            value, sums[column] = sums[column], 0
            indices[count], data[count] = column, value
            count += np.uint64(value > 0)
        indptr[offset + 1] = count
    return indptr, indices[:count], data[:count]
