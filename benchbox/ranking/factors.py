"""Exact top k for factor models, without scoring most of the catalogue.

Items are scored in tiles by descending norm. A user's scan ends once ‖x‖·‖y‖ < the k-th score.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from benchbox.contracts.arrays import BoolArray, FloatArray, IntArray
from benchbox.contracts.training import Factors
from benchbox.data.ordering import concatenate_ranges
from benchbox.ranking.selection import STRIDE, Seen, TopK, allocate_top_k, scan_tile

BLAS = ThreadpoolController().select(user_api="blas")
USERS_PER_BLOCK = 512
FIRST_TILE_WIDTH, MAX_TILE_WIDTH = 128, 512  # a block's tile stays in the second-level cache
MAX_UNSCALED_NORM = 2**30


class ItemTiles:
    """The items by descending norm, in tiles that are gathered on first use."""

    def __init__(self, items: FloatArray, allowed: BoolArray, max_duplicates: int) -> None:
        self.factors, norms = items, _compute_norms(items)
        order: IntArray = np.flatnonzero(allowed)
        order = order[np.argsort(-norms[order], kind="stable")]
        order = _limit_duplicates(order, items, norms, max_duplicates)
        self.norms, self.size = np.append(norms[order], 0), len(order)
        self.items = np.append(order, np.full(-len(order) % STRIDE, -1))
        #: A key is `row * key_stride + column`. Omitted items map to the last column.
        self.key_stride = len(self.items) + 1
        # 32-bit keys sort twice as fast.
        key_type = np.int32 if USERS_PER_BLOCK * self.key_stride < 2**31 else np.int64
        self.item_columns = np.full(len(allowed), len(self.items), key_type)
        self.item_columns[order] = np.arange(len(order))
        # Scaling by a power of two is exact, and keeps single precision from overflowing.
        is_in_range = 1 / MAX_UNSCALED_NORM < self.norms[0] < MAX_UNSCALED_NORM
        self.scale = 1.0 if is_in_range else _compute_unit_scale(self.norms[0])
        self.get_tile = cache(self._gather_tile)

    def _gather_tile(self, start: int, stop: int) -> tuple[FloatArray, FloatArray]:
        """Return the items' factors, and the same scaled and in single precision."""
        rows = np.ascontiguousarray(self.factors[self.items[start:stop]])
        return rows, np.asarray(rows if self.scale == 1 else rows * self.scale, np.float32)


def rank_factors(
    model: Factors, users: IntArray, seen: Seen, allowed: BoolArray, k: int, threads: int
) -> TopK:
    tiles = ItemTiles(model.items, allowed, k + np.diff(seen.indptr).max(initial=0))
    allowed_items = np.flatnonzero(allowed)

    def rank_block(block: IntArray) -> TopK:
        factors = np.ascontiguousarray(model.users[block])
        top = _scan_tiles(factors, _list_seen_keys(seen, block, tiles), tiles, k)
        # A user with zero factors ties on every item, so the lowest items win.
        for row in np.flatnonzero(~factors.any(axis=1)):
            row_seen = seen.indices[seen.indptr[block[row]] : seen.indptr[block[row] + 1]]
            first = np.setdiff1d(allowed_items[: k + len(row_seen)], row_seen)[:k]
            top.items[row, : len(first)], top.scores[row, : len(first)] = first, 0
        return top

    blocks = np.array_split(users, max(1, -(-len(users) // USERS_PER_BLOCK)))
    with BLAS.limit(limits=1), ThreadPoolExecutor(threads) as pool:
        results = (pool.map if len(blocks) > 1 else map)(rank_block, blocks)
        return TopK(*map(np.concatenate, zip(*results, strict=True)))


def _scan_tiles(
    users: FloatArray, seen: tuple[IntArray, IntArray], tiles: ItemTiles, k: int
) -> TopK:
    norms = _compute_norms(users)
    scale = _compute_unit_scale(norms)
    rounded = np.asarray(users * scale[:, None], np.float32)
    exact, scaled_norms = users * (scale * tiles.scale)[:, None], norms * scale * tiles.scale
    rounding = (users.shape[1] + 4) * float(np.finfo(np.float32).eps)
    seen_starts, seen_keys = seen
    items, scores = allocate_top_k(len(users), k)
    active, start, width = np.flatnonzero(norms), 0, FIRST_TILE_WIDTH
    while start < tiles.size and len(active):
        item_factors, rounded_items = tiles.get_tile(start, start + width)
        scan_tile(
            rounded[active] @ rounded_items.T,
            active,
            exact,
            item_factors,
            tiles.items[start : start + width],
            scaled_norms[active] * tiles.norms[start] * rounding + 1e-30,
            seen_starts,
            seen_keys,
            active * tiles.key_stride + start,
            scores,
            items,
        )
        start, width = start + width, min(2 * width, MAX_TILE_WIDTH)
        bound = scaled_norms[active] * tiles.norms[min(start, tiles.size)]
        active = active[bound * (1 + 1e-12) >= scores[active, -1]]
    return TopK(items, scores / (scale * tiles.scale)[:, None])


def _limit_duplicates(
    order: IntArray, items: FloatArray, norms: FloatArray, max_count: int
) -> IntArray:
    """Keep the first `max_count` of each run of identical items: no bound prunes ties."""
    indices = np.arange(len(order))
    copies = indices[1:][norms[order[1:]] == norms[order[:-1]]]
    if len(copies) < max_count:
        return order
    run_starts = indices.copy()
    run_starts[copies[(items[order[copies]] == items[order[copies - 1]]).all(axis=1)]] = 0
    return order[indices - np.maximum.accumulate(run_starts) < max_count]


def _compute_norms(rows: FloatArray) -> FloatArray:
    norms: FloatArray = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return norms


def _compute_unit_scale(norms: FloatArray) -> FloatArray:
    """Return the power of two that brings each norm to at most 1."""
    return np.asarray(np.ldexp(1.0, -np.frexp(norms)[1]))


def _list_seen_keys(seen: Seen, users: IntArray, tiles: ItemTiles) -> tuple[IntArray, IntArray]:
    """Return each user's start index, and the seen items' ascending keys, then a sentinel."""
    starts = seen.indptr[users]
    sizes = seen.indptr[users + 1] - starts
    first_keys = np.arange(len(users) + 1, dtype=tiles.item_columns.dtype) * tiles.key_stride
    keys = np.repeat(first_keys, np.append(sizes, 1))
    keys[:-1] += tiles.item_columns.take(seen.indices.take(concatenate_ranges(starts, sizes)))
    keys.sort()
    return np.cumsum(sizes) - sizes, keys
