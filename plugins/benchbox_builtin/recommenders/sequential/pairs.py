"""The distinct items of each row of plays."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.sparse import csr_array

from benchbox_builtin.recommenders.sequential.bitset import add_member, create_bitset, drain_members

type Indices = NDArray[np.integer[Any]]


class Pairs(NamedTuple):
    """The distinct (row, item) pairs in CSR layout, with sorted items."""

    starts: Indices
    items: Indices
    #: The index of each pair's last play.
    last_plays: Indices
    #: The pair of each play.
    play_pairs: Indices

    @property
    def rows(self) -> Indices:
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    def sum_plays(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(np.bincount(self.play_pairs, values), np.float64)

    def build_matrix(self, values: NDArray[Any], item_count: int) -> csr_array[np.float64]:
        return csr_array((values, self.items, self.starts), (len(self.starts) - 1, item_count))


def index_pairs(starts: Indices, items: Indices, item_count: int) -> Pairs:
    arrays = np.asarray(starts, np.int64).view(), np.asarray(items, np.int32).view(np.uint32)
    for array in arrays:  # Numba compiles once for each combination of flags
        array.flags.writeable = False
    return Pairs(*_index_pairs(*arrays, item_count))


@njit(cache=True, nogil=True)
def _index_pairs(starts: Indices, items: Indices, item_count: int) -> tuple[Indices, ...]:
    pair_starts, pair_items = np.zeros(len(starts), np.int64), np.empty(len(items), np.uint32)
    last_plays, play_pairs = np.empty(len(items), np.int64), np.empty(len(items), np.int64)
    bitset, item_pairs = create_bitset(item_count), np.empty(item_count, np.uint64)
    words, summary = bitset
    for row in range(len(starts) - 1):
        for play in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            add_member(words, summary, items[play])
        first = pair_starts[row]
        pair_starts[row + 1] = first + drain_members(bitset, pair_items[first:])
        for pair in range(np.uint64(first), np.uint64(pair_starts[row + 1])):
            item_pairs[pair_items[pair]] = pair
        for play in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            play_pairs[play] = pair = item_pairs[items[play]]
            last_plays[pair] = play
    count = pair_starts[-1]
    return pair_starts, pair_items[:count].view(np.int32), last_plays[:count], play_pairs
