"""Integer codes for 64-bit keys, in order of first appearance."""

import numpy as np
from numba import njit

from benchbox.contracts.arrays import Array, IntArray, make_read_only
from benchbox.runtime.kernels import compile_loop

SLOT = np.dtype([("key", np.uint64), ("code", np.uint32)])  # a code of 0 marks a free slot
BATCH_SIZE = 64
#: The high bits of a product with this are uniformly distributed for any pattern of keys.
FIBONACCI_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class HashTable:
    def __init__(self) -> None:
        self._slots = np.zeros(1 << 16, SLOT)
        self.size = 0

    def encode(self, keys: Array) -> tuple[IntArray, IntArray]:
        """Return each key's code, and the rows at which new keys first appear."""
        codes, first_rows = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
        offset, old_size = 0, self.size
        while True:
            new_rows = first_rows[self.size - old_size :]
            offset, self.size = _insert_keys(
                self._slots, self.size, make_read_only(keys), offset, codes, new_rows
            )
            if offset == len(keys):
                return codes, first_rows[: self.size - old_size]
            old_slots, self._slots = self._slots, np.zeros(2 * len(self._slots), SLOT)
            _rehash_slots(old_slots, self._slots)


@compile_loop
def _insert_keys(
    slots: Array, size: int, keys: Array, offset: int, codes: IntArray, new_rows: IntArray
) -> tuple[int, int]:
    """Encode keys from `offset` up to a load factor of 0.7; return the new offset and size."""
    capacity, old_size = np.uint64(len(slots)), size
    while offset < len(keys) and size < 0.7 * len(slots):
        batch = range(np.uint64(offset), np.uint64(min(offset + BATCH_SIZE, len(keys))))
        # A loop without branches first, so that the batch's cache misses overlap.
        for row in batch:
            codes[row] = slots[_hash_key(keys[row], capacity)]["code"]
        for row in batch:
            slot = _hash_key(keys[row], capacity)
            while slots[slot]["key"] != keys[row] and slots[slot]["code"]:
                slot = (slot + np.uint64(1)) & (capacity - np.uint64(1))
            if not slots[slot]["code"]:
                new_rows[size - old_size] = row
                size += 1
                slots[slot]["key"], slots[slot]["code"] = keys[row], size
            codes[row] = slots[slot]["code"] - 1
        offset = min(offset + BATCH_SIZE, len(keys))
    return offset, size


@compile_loop
def _rehash_slots(old: Array, new: Array) -> None:
    capacity = np.uint64(len(new))
    for source in range(len(old)):
        if old[source]["code"]:
            slot = _hash_key(old[source]["key"], capacity)
            while new[slot]["code"]:
                slot = (slot + np.uint64(1)) & (capacity - np.uint64(1))
            new[slot]["key"], new[slot]["code"] = old[source]["key"], old[source]["code"]


@njit(inline="always")
def _hash_key(key: np.uint64, capacity: np.uint64) -> np.uint64:
    return (key * FIBONACCI_MULTIPLIER >> np.uint64(32)) * capacity >> np.uint64(32)
