"""Top-k selection for every kind of model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchbox.contracts.arrays import Array, BoolArray, FloatArray, IntArray
from benchbox.contracts.sparse_product import SparseProduct
from benchbox.contracts.training import Factors, Model
from benchbox.errors import ExperimentError
from benchbox.ranking.factors import rank_factors
from benchbox.ranking.selection import Seen, TopK, allocate_top_k, order_by_thresholds, scan_rows
from benchbox.ranking.sparse_product import rank_sparse_product

SCORES_PER_BLOCK = 1 << 22
MAX_PARTITION_RATIO = 100  # of the item count to k
SPARSE_BLOCK_SIZE = 2048


def select_top_k(model: Model, seen: Seen, k: int, **options: Any) -> IntArray:
    """Return the items of `select_top_k_with_scores`, which takes the same arguments."""
    return select_top_k_with_scores(model, seen, k, **options).items


def select_top_k_with_scores(
    model: Model,
    seen: Seen,
    k: int,
    *,
    users: IntArray | None = None,
    allowed: BoolArray | None = None,
    threads: int = 1,
) -> TopK:
    """Return each user's best k unseen, allowed items and their scores. The lower item wins ties.

    `seen` has shape (users, items), `users` selects its rows, and `allowed` has shape (items,).
    """
    users = np.arange(seen.shape[0]) if users is None else users
    allowed = np.ones(seen.shape[1], bool) if allowed is None else np.array(allowed)
    if isinstance(model, Factors):
        return rank_factors(validate_factors(model, seen.shape), users, seen, allowed, k, threads)
    if isinstance(model, SparseProduct):
        return rank_sparse_product(model, users, seen, allowed, k, threads)
    if not callable(model):
        raise ExperimentError(
            f"returned a {type(model).__name__}, not Factors or a scoring function"
        )
    return _rank_scores(model, users, seen, allowed, k)


def validate_factors(model: Factors, shape: tuple[int, ...]) -> Factors:
    users, items = map(_convert_to_floats, model)
    if users.ndim != 2 or items.shape != (shape[1], users.shape[1]) or len(users) != shape[0]:
        raise ExperimentError(
            f"returned factors of shapes {users.shape} and {items.shape} "
            f"for {shape[0]} users and {shape[1]} items"
        )
    if not (np.isfinite(users).all() and np.isfinite(items).all()):
        raise ExperimentError("returned factors that are NaN or infinite")
    return Factors(users, items)


def _rank_scores(
    score: Callable[[IntArray], Any], users: IntArray, seen: Seen, allowed: BoolArray, k: int
) -> TopK:
    top = allocate_top_k(len(users), k)
    start, size = 0, max(1, SCORES_PER_BLOCK // max(1, len(allowed)))
    while start < len(users):
        block = users[start : start + size]
        output: Any = score(block.copy())
        if np.shape(output) != (len(block), len(allowed)):
            raise ExperimentError(
                f"returned scores of shape {np.shape(output)} "
                f"for {len(block)} users and {len(allowed)} items"
            )
        if is_sparse := hasattr(output, "tocsr"):
            output = output.tocsr(copy=True)
            output.sum_duplicates()
            size = max(size, SPARSE_BLOCK_SIZE)
        values = _convert_to_floats(output.data if is_sparse else output)
        values = np.require(values, requirements=["C", "W"])
        if not values.max(initial=0) < np.inf:
            raise ExperimentError("returned scores that are NaN or infinite")
        if is_sparse:
            found = _rank_by_scanning(
                values, output.indptr, output.indices, seen[block], allowed, k
            )
        elif 0 < len(allowed) <= MAX_PARTITION_RATIO * k:
            found = _rank_by_partition(values, seen[block], allowed, k)
        else:
            starts, no_columns = np.arange(len(block) + 1) * len(allowed), np.empty(0, np.int32)
            found = _rank_by_scanning(values.ravel(), starts, no_columns, seen[block], allowed, k)
        rows = slice(start, start + len(block))
        top.items[rows], top.scores[rows] = found
        start = rows.stop
    return top


def _rank_by_scanning(
    values: FloatArray, starts: IntArray, columns: IntArray, seen: Seen, allowed: BoolArray, k: int
) -> TopK:
    items, scores = allocate_top_k(len(starts) - 1, k)
    scan_rows(
        values,
        starts.astype(np.int64),
        columns.astype(np.int32, copy=False),
        seen.indptr.astype(np.int64),
        seen.indices.astype(np.int32, copy=False),
        allowed,
        scores,
        items,
    )
    return TopK(items, scores)


def _rank_by_partition(values: FloatArray, seen: Seen, allowed: BoolArray, k: int) -> TopK:
    """In a row that is not much longer than k, a scan would insert most items."""
    values = values.copy()
    values[:, ~allowed] = values[seen.tocoo().coords] = -np.inf
    last, top_items = max(0, len(allowed) - k), np.full((len(values), k), -1, np.int32)
    order_by_thresholds(values, np.partition(values, last, axis=1)[:, last].copy(), top_items)
    scores = np.take_along_axis(values, top_items, axis=1)
    return TopK(top_items, np.where(top_items < 0, -np.inf, scores))


def _convert_to_floats(values: Any) -> Array:
    array = np.asarray(values)
    return array if array.dtype == np.float32 else np.asarray(array, np.float64)
