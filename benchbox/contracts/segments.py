"""Compiled loops over each pair's plays."""

import numpy as np

from benchbox.contracts.arrays import IntArray
from benchbox.runtime.kernels import compile_loop

DAY = 86_400
MIN_SLOT_COUNT = 1024


def compute_day_numbers(time: IntArray, starts: IntArray, calendar: bool) -> IntArray:
    numbers = np.empty(len(time), np.int64)
    _fill_day_numbers(time, starts, calendar, numbers)
    return numbers


def count_distinct(values: IntArray, starts: IntArray) -> IntArray:
    capacity = max(MIN_SLOT_COUNT, 2 << int(np.diff(starts).max(initial=0)).bit_length())
    keys, owners = np.empty(capacity, np.int64), np.full(capacity, -1, np.int64)
    counts = np.empty(len(starts) - 1, np.int64)
    _fill_distinct_counts(values, starts, keys, owners, counts)
    return counts


def count_below(values: IntArray, starts: IntArray, limit: int) -> IntArray:
    totals = np.zeros(len(values) + 1, np.int32)
    _accumulate_below(values, limit, totals)
    return np.diff(totals.take(starts))


@compile_loop
def _fill_day_numbers(time: IntArray, starts: IntArray, calendar: bool, numbers: IntArray) -> None:
    for pair in range(len(starts) - 1):
        number, day_end = 0, -1
        for play in range(starts[pair], starts[pair + 1]):
            second = time[play]
            is_new_day = second >= day_end
            number += is_new_day
            day_end = (second - second % DAY * calendar + DAY) if is_new_day else day_end
            numbers[play] = number


@compile_loop
def _fill_distinct_counts(
    values: IntArray, starts: IntArray, keys: IntArray, owners: IntArray, counts: IntArray
) -> None:
    """One hash table serves all pairs: a slot is taken only if the current pair wrote it."""
    for pair in range(len(counts)):
        mask = MIN_SLOT_COUNT - 1
        while mask < 2 * (starts[pair + 1] - starts[pair]) - 1:
            mask = 2 * mask + 1
        count = 0
        for play in range(starts[pair], starts[pair + 1]):
            value = values[play]
            slot = ((value ^ (value >> 32)) * 0x2545F4914F6CDD1D >> 32) & mask
            while (owners[slot] == pair) & (keys[slot] != value):
                slot = (slot + 1) & mask
            count += owners[slot] != pair
            owners[slot], keys[slot] = pair, value
        counts[pair] = count


@compile_loop
def _accumulate_below(values: IntArray, limit: int, totals: IntArray) -> None:
    total = 0
    for play in range(len(values)):
        total += values[play] < limit
        totals[play + 1] = total
