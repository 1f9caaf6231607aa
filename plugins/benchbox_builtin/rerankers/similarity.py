"""Cosine similarities between the items of each list, by features or by common listeners."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

if TYPE_CHECKING:
    import pandas as pd

type Array = NDArray[Any]
#: From anchors of shape (rows,) and items of shape (rows, n) to cosines of shape (rows, n).
type Similarity = Callable[[Array, Array], Array]
#: CSR `indptr` and `indices` of each item's listeners, and then of each user's items.
type Graph = tuple[Array, Array, Array, Array]

MAX_BITSET_BYTES, MAX_COUNT_BYTES = 2**29, 2**28


def create_similarity(
    lists: Array, training: csr_array[np.bool_], features: pd.DataFrame | None
) -> tuple[Array, Similarity]:
    """Return `lists` with the items renumbered, and the similarity of the renumbered items.

    Padding, and an item without features or listeners, has a cosine of 0 with every item.
    """
    is_listed = np.zeros(training.shape[1] + 1, bool)
    is_listed[lists] = True
    pool = np.flatnonzero(is_listed[:-1])
    numbers = np.full(len(is_listed), len(pool), np.uint32)
    numbers[pool] = np.arange(len(pool))
    if features is None:
        kept, shape = training[:, pool], (training.shape[0], len(pool) + 1)
        profiles = csr_array((kept.data, kept.indices, kept.indptr), shape)
        return numbers[lists], _create_listener_similarity(profiles)
    vectors = np.zeros((len(pool) + 1, features.shape[1]))
    vectors[:-1] = features.to_numpy()[pool]
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors /= np.where(norms > 0, norms, 1)
    return numbers[lists], lambda anchors, items: _multiply_vectors(anchors, items, vectors)


def _create_listener_similarity(profiles: csr_array[np.bool_]) -> Similarity:
    """Traversing profiles is faster for many users, and intersecting bitsets for long profiles."""
    listeners, word_count = profiles.T.tocsr(), -(-profiles.shape[0] // 64)
    scales = 1 / np.sqrt(np.maximum(np.diff(listeners.indptr), 1))
    traversal_costs: Array = listeners @ np.diff(profiles.indptr).astype(np.float64)
    get_bitsets = cache(lambda: _pack_listeners(listeners.indptr, listeners.indices, word_count))
    # The costliest anchors keep their counts between calls, and the others share the last row.
    kept_count = min(len(scales), MAX_COUNT_BYTES // (4 * len(scales)))
    slots = np.minimum(np.argsort(np.argsort(-traversal_costs)), kept_count)
    counts = np.zeros((kept_count + 1, len(scales)), np.int32)
    graph = listeners.indptr, listeners.indices, profiles.indptr, profiles.indices

    def compute_cosines(anchors: Array, items: Array) -> Array:
        is_faster = items.size * word_count < traversal_costs[np.unique_values(anchors)].sum()
        if is_faster and 8 * word_count * len(scales) <= MAX_BITSET_BYTES:
            return _intersect_bitsets(anchors, items, get_bitsets(), scales)
        traversal_costs[anchors[slots[anchors] < kept_count]] = 0
        return _traverse_profiles(anchors, items, np.argsort(anchors), graph, slots, counts, scales)

    return compute_cosines


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _multiply_vectors(anchors: Array, items: Array, vectors: Array) -> Array:
    cosines = np.empty(items.shape)
    for row, anchor in enumerate(anchors):
        for column, item in enumerate(items[row]):
            total = 0.0
            for feature in range(vectors.shape[1]):
                total += vectors[anchor, feature] * vectors[item, feature]
            cosines[row, column] = total
    return cosines


@njit(cache=True, nogil=True)
def _traverse_profiles(
    anchors: Array,
    items: Array,
    order: Array,
    graph: Graph,
    slots: Array,
    counts: Array,
    scales: Array,
) -> Array:
    """Count an anchor's co-occurrences once for all of its rows, which are adjacent in `order`."""
    cosines = np.empty(items.shape)
    for index, row in enumerate(order):
        anchor = anchors[row]
        common = counts[slots[anchor]]
        if not common[anchor]:
            _add_profiles(common, anchor, graph, 1)
        for column, item in enumerate(items[row]):
            cosines[row, column] = common[item] * scales[anchor] * scales[item]
        is_last = index + 1 == len(order) or anchors[order[index + 1]] != anchor
        if is_last and slots[anchor] == len(counts) - 1:
            _add_profiles(common, anchor, graph, -1)
    return cosines


@njit(cache=True, nogil=True)
def _add_profiles(counts: Array, anchor: int, graph: Graph, step: int) -> None:
    listener_starts, listeners, profile_starts, profile_items = graph
    for user in listeners[listener_starts[anchor] : listener_starts[anchor + 1]]:
        for index in range(np.uint64(profile_starts[user]), np.uint64(profile_starts[user + 1])):
            counts[np.uint32(profile_items[index])] += step


@njit(cache=True, nogil=True)
def _pack_listeners(starts: Array, listeners: Array, word_count: int) -> Array:
    bitsets = np.zeros((len(starts) - 1, word_count), np.uint64)
    for item in range(len(bitsets)):
        for user in listeners[starts[item] : starts[item + 1]]:
            bitsets[item, user // 64] |= np.uint64(1) << np.uint64(user % 64)
    return bitsets


@njit(cache=True, nogil=True)
def _intersect_bitsets(anchors: Array, items: Array, bitsets: Array, scales: Array) -> Array:
    cosines = np.empty(items.shape)
    for row, anchor in enumerate(anchors):
        for column, item in enumerate(items[row]):
            count = np.uint64(0)
            for word in range(bitsets.shape[1]):
                count += _count_bits(bitsets[anchor, word] & bitsets[item, word])
            cosines[row, column] = count * scales[anchor] * scales[item]
    return cosines


@njit(inline="always")
def _count_bits(word: np.uint64) -> np.uint64:
    """LLVM compiles this idiom to the processor's population count."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    mask = np.uint64(0x3333333333333333)
    word = (word & mask) + ((word >> np.uint64(2)) & mask)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)
