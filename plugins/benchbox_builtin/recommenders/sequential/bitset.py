"""A set of small integers that yields its members in order, without sorting."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe import numbers
from numpy.typing import NDArray

trailing_zeros: Any = numbers.trailing_zeros
ONE, SHIFT, MASK = np.uint64(1), np.uint64(6), np.uint64(63)


class Bitset(NamedTuple):
    words: NDArray[np.uint64]
    #: One bit per word that is not zero, so that a sparse set is scanned quickly.
    summary: NDArray[np.uint64]


@njit(cache=True, nogil=True)
def create_bitset(size: int) -> Bitset:
    return Bitset(np.zeros(size // 64 + 1, np.uint64), np.zeros(size // 4096 + 1, np.uint64))


@njit(cache=True, nogil=True, inline="always")
def add_member(words: NDArray[np.uint64], summary: NDArray[np.uint64], member: int) -> None:
    word = np.uint64(member) >> SHIFT
    words[word] |= ONE << (np.uint64(member) & MASK)
    summary[word >> SHIFT] |= ONE << (word & MASK)


@njit(cache=True, nogil=True)
def drain_members(bitset: Bitset, output: NDArray[np.uint32]) -> int:
    """Empty the set into `output` in ascending order, and return the number of members."""
    words, summary = bitset
    count = np.uint64(0)
    for block in range(np.uint64(len(summary))):
        occupied, summary[block] = summary[block], 0
        while occupied:
            word = block << SHIFT | trailing_zeros(occupied)
            bits, words[word] = words[word], 0
            occupied &= occupied - ONE
            while bits:
                output[count] = word << SHIFT | trailing_zeros(bits)
                bits &= bits - ONE
                count += ONE
    return int(np.int64(count))
