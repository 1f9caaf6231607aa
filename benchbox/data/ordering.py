"""Sorting, selecting and shuffling large integer arrays."""

from collections.abc import Callable, Iterable
from fractions import Fraction

import numpy as np

from benchbox.contracts.arrays import BoolArray, IntArray


def compute_stable_order(*keys: IntArray | BoolArray) -> IntArray:
    """Return `np.lexsort` with the major key first, for non-negative keys of up to 32 bits.

    NumPy sorts plain 64-bit numbers with vector instructions, many times faster than it sorts
    indices. So as many keys as fit are packed above each row's position.
    """
    rows = len(keys[0])
    position_bits = (rows - 1).bit_length()
    pending = [(key, int(key.max(initial=0)).bit_length()) for key in keys]
    order = None
    while pending:
        packed, bit_count = np.arange(rows, dtype=np.uint64), position_bits
        while pending and bit_count + pending[-1][1] <= 64:
            key, bits = pending.pop()
            part = (key if order is None else key.take(order)).astype(np.uint64)
            part <<= np.uint64(bit_count)
            packed |= part
            bit_count += bits
        packed.sort()
        packed &= np.uint64((1 << position_bits) - 1)
        order = packed.view(np.int64) if order is None else order.take(packed.view(np.int64))
    assert order is not None
    return order


def concatenate_ranges(starts: IntArray, sizes: IntArray) -> IntArray:
    """Return the concatenation of `range(start, start + size)` for each start and size."""
    ends = np.cumsum(sizes, dtype=np.int64)
    rows: IntArray = np.repeat(starts - (ends - sizes), sizes)
    rows += np.arange(len(rows))
    return rows


def find_key_indices(sorted_keys: IntArray, keys: IntArray) -> IntArray:
    """Return the index of each of `keys` in `sorted_keys`, or -1 if it is absent."""
    if not len(sorted_keys):
        return np.full(keys.shape, -1)
    indices = np.searchsorted(sorted_keys, keys)
    return np.where(sorted_keys.take(indices, mode="clip") == keys, indices, -1)


def compute_quantile(
    stream: Callable[[], Iterable[tuple[IntArray, IntArray | None]]], share: Fraction
) -> int:
    """Return the value of rank floor(share * n), from 0, among n streamed weighted uint32s."""
    high = np.zeros(1 << 16)
    for values, weights in stream():
        high += np.bincount(values >> 16, weights, 1 << 16)
    rank = int(share * int(high.sum()))
    if rank >= high.sum():
        return 2**32 - 1
    prefix = int(np.searchsorted(high.cumsum(), rank, "right"))
    low = np.zeros(1 << 16)
    for values, weights in stream():
        inside = values >> 16 == prefix
        low += np.bincount(
            values[inside] & 0xFFFF, None if weights is None else weights[inside], 1 << 16
        )
    return prefix << 16 | int(np.searchsorted(low.cumsum(), rank - high[:prefix].sum(), "right"))


def compute_random_keys(keys: IntArray, seed: int) -> IntArray:
    """Return a fixed 32-bit random number for each key (SplitMix64's mixing function)."""
    mixed = keys.astype(np.uint64) + np.random.SeedSequence(seed).generate_state(1, np.uint64)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(multiplier)
    return np.minimum(mixed >> np.uint64(32), 2**32 - 2).astype(np.uint32)
