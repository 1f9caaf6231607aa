"""SLIM by coordinate descent on the Gram matrix G = XᵀX.

Column j minimises ½‖xⱼ − Xw‖² + l1·‖w‖₁ + ½·l2·‖w‖² with w ≥ 0 and wⱼ = 0. As X is non-negative,
only the items i with Gᵢⱼ > l1 can have a positive weight, and no other item is visited.
"""

from itertools import batched
from typing import NamedTuple

import numpy as np
import psutil
from numba import njit
from numpy.typing import NDArray

from benchbox import Training
from benchbox_builtin.recommenders.sparse.chunks import (
    CsrArrays,
    Matrix,
    get_csr_arrays,
    map_chunks,
    replace_data,
    split_rows,
    stack_chunks,
)
from benchbox_builtin.recommenders.sparse.product import ChunkedProduct
from benchbox_builtin.recommenders.sparse.pruning import prune_rows

type Vector = NDArray[np.float32]

#: Descent stops when no step of a sweep exceeds this share of the largest possible first step.
TOLERANCE = np.float32(1e-4)
MAX_SWEEPS = 1000
#: Updating this many consecutive entries in vector registers costs as much as one indexed entry.
ENTRIES_PER_INDEX = 6
CHUNK_ENTRIES = 1 << 16


class Gram(NamedTuple):
    """XᵀX without its diagonal. The rows of popular items are dense, and all others sparse."""

    sparse: CsrArrays
    dense: NDArray[np.float32]
    #: Each item's row in `dense`, or -1.
    dense_indices: NDArray[np.int64]
    row_sizes: NDArray[np.int64]


def solve_slim(training: Training, l1: float, l2: float, k: int) -> Matrix:
    """Return the items × items weights, with at most k in each column."""
    weights, item_count = training.weights, training.weights.shape[1]

    def build_gram() -> Gram:
        return _build_gram(weights, training.threads)

    gram = training.memoize("slim", build_gram) if training.tuning else build_gram()
    curvatures = replace_data(weights, weights.data**2).sum(axis=0) + np.float32(l2)

    def solve_chunk(items: slice) -> CsrArrays:
        columns = _solve_columns(gram, curvatures, np.float32(l1), items.start, items.stop)
        return prune_rows(columns, min(k, item_count))

    chunks = split_rows(gram.row_sizes, max(CHUNK_ENTRIES, item_count))
    solved: list[CsrArrays] = []
    for batch in batched(chunks, 32 * training.threads, strict=False):
        solved += map_chunks(solve_chunk, batch, training.threads)
        training.progress(len(solved), len(chunks))
    return stack_chunks(solved, item_count).T.tocsr()


def _build_gram(weights: Matrix, threads: int) -> Gram:
    product, item_count = ChunkedProduct(weights.T.tocsr(), weights), weights.shape[1]
    is_dense = 4 * product.row_bounds > item_count
    # Sparse rows take 8 bytes per entry, and are held twice while they are stacked.
    required = np.where(is_dense, 4 * item_count, 16 * product.row_bounds).sum()
    if required > (available := psutil.virtual_memory().total):
        raise MemoryError(
            f"the Gram matrix of {item_count:,} items needs up to {required / 2**30:,.1f} GiB, and "
            f"this machine has {available / 2**30:,.1f} GiB. Use item-knn or rp3beta, or drop rare "
            "items with protocol.min_users_per_item"
        )
    dense = np.zeros((is_dense.sum(), item_count), np.float32)
    dense_indices = np.where(is_dense, np.cumsum(is_dense) - 1, -1)

    def store_chunk(rows: slice, entries: CsrArrays) -> CsrArrays:
        indptr, indices, data = entries
        sizes = np.diff(indptr).astype(np.int64)
        targets = np.repeat(dense_indices[rows], sizes)
        moved = targets >= 0
        dense[targets[moved], indices[moved]] = data[moved]
        indptr = np.cumulative_sum(sizes * ~is_dense[rows], dtype=np.uint64, include_initial=True)
        return indptr, indices[~moved], data[~moved]

    sparse = stack_chunks(product.map(store_chunk, threads), item_count)
    return Gram(get_csr_arrays(sparse), dense, dense_indices, product.row_bounds)


@njit(cache=True, nogil=True, error_model="numpy")
def _solve_columns(
    gram: Gram, curvatures: Vector, l1: np.float32, start: int, stop: int
) -> CsrArrays:
    """Return the positive weights of the columns `start` to `stop`, one column in each row."""
    indptr = np.zeros(stop - start + 1, np.uint64)
    indices = np.empty(gram.row_sizes[start:stop].sum() + 1, np.uint32)
    data = np.zeros(len(indices), np.float32)
    residuals, count = np.zeros(len(curvatures), np.float32), 0
    for column in range(start, stop):
        end = count + _find_candidates(gram, column, l1, indices[count:], residuals)
        data[count:end] = 0
        _descend(gram, curvatures, indices[count:end], residuals, data[count:end])
        for entry in range(count, end):
            weight = data[entry]
            indices[count], data[count] = indices[entry], weight
            count += weight > 0
        indptr[column - start + 1] = count
    return indptr, indices[:count], data[:count]


@njit(cache=True, nogil=True)
def _find_candidates(
    gram: Gram, column: int, l1: np.float32, candidates: NDArray[np.uint32], residuals: Vector
) -> int:
    """Write the items whose Gram entry exceeds `l1` and their residuals, and return their count."""
    (indptr, indices, data), dense, dense_indices, _ = gram
    count = 0
    if dense_indices[column] >= 0:
        for item, value in enumerate(dense[dense_indices[column]]):
            candidates[count], residuals[item] = item, value - l1
            count += value > l1
    for entry in range(indptr[column], indptr[column + 1]):
        candidates[count], residuals[indices[entry]] = indices[entry], data[entry] - l1
        count += data[entry] > l1
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def _descend(
    gram: Gram,
    curvatures: Vector,
    candidates: NDArray[np.uint32],
    residuals: Vector,
    weights: Vector,
) -> None:
    """Solve for `weights`, one per candidate. Only the candidates' residuals are meaningful.

    An item's residual is its optimal weight, given all other weights, times its curvature.
    """
    (indptr, indices, data), dense, dense_indices, _ = gram
    scale = np.float32(0)
    for item in candidates:
        scale = max(scale, residuals[item] ** 2 / curvatures[item])
    # Large steps are taken first, so that few weights turn positive only to return to 0.
    threshold, final_threshold = scale, scale * TOLERANCE**2
    for _ in range(MAX_SWEEPS):
        threshold, is_changed = max(threshold * np.float32(0.25), final_threshold), False
        for index, item in enumerate(candidates):
            weight = max(residuals[item], np.float32(0)) / curvatures[item]
            step = weight - weights[index]
            if step * step * curvatures[item] <= threshold:
                continue
            weights[index], is_changed, row = weight, True, dense_indices[item]
            if row < 0:
                for entry in range(indptr[item], indptr[item + np.uint64(1)]):
                    residuals[indices[entry]] -= step * data[entry]
            elif len(candidates) * ENTRIES_PER_INDEX < len(residuals):
                for other in candidates:
                    residuals[other] -= step * dense[row, other]
            else:
                for column in range(len(residuals)):
                    residuals[column] -= step * dense[row, column]
        if threshold == final_threshold and not is_changed:
            break
