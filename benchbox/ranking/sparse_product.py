"""Exact top k of a `SparseProduct`: one row of scores at a time, in the processor's cache."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from benchbox.contracts.arrays import BoolArray, IntArray
from benchbox.contracts.sparse_product import SparseProduct
from benchbox.errors import ExperimentError
from benchbox.ranking.selection import Seen, TopK, allocate_top_k
from benchbox.ranking.sparse_product_kernel import CsrArrays, rank_rows

USERS_PER_BLOCK = 512


def rank_sparse_product(
    model: SparseProduct,
    users: IntArray,
    seen: Seen,
    allowed: BoolArray,
    k: int,
    threads: int,
) -> TopK:
    """Return the best k unseen, allowed items of each of `users`."""
    (user_count, inner_size), item_count = model.left.shape, seen.shape[1]
    if user_count != seen.shape[0] or model.right.shape != (inner_size, item_count):
        raise ExperimentError(
            f"returned a SparseProduct of shapes {model.left.shape} and {model.right.shape} "
            f"for {seen.shape[0]} users and {item_count} items"
        )
    sparse: Any = model.right
    dense = np.empty((0, 0), np.float32)
    if isinstance(model.right, np.ndarray):
        sparse, dense = csr_array(sparse.shape), np.require(sparse, np.float32, ["C", "W"])
    left, right, mask = (_get_csr_arrays(matrix) for matrix in (model.left, sparse, seen))
    extremes = [
        f(values, initial=0) for f in (np.min, np.max) for values in (left[2], right[2], dense)
    ]
    users = users.astype(np.int64)
    items, scores = allocate_top_k(len(users), k)

    def rank_block(start: int) -> None:
        block = slice(start, start + USERS_PER_BLOCK)
        rank_rows(users[block], left, right, dense, mask, allowed, scores[block], items[block])

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(rank_block, range(0, len(users), USERS_PER_BLOCK)))
    if not np.isfinite([*extremes, scores.max(initial=0)]).all():
        raise ExperimentError("returned scores that are NaN or infinite")
    return TopK(items, scores)


def _get_csr_arrays(matrix: Any) -> CsrArrays:
    """Return the CSR arrays with unsigned indices, for which Numba emits no wraparound check."""
    matrix = matrix.tocsr()
    indices = np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)
    return matrix.indptr.astype(np.uint64), indices, np.require(matrix.data, np.float32, ["C", "W"])
