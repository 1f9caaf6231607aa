"""The compiled loop that matches a re-ranker's lists with its candidates."""

import numpy as np
from numba import njit

from benchbox.contracts.arrays import IntArray


@njit(cache=True, nogil=True)
def find_candidate_indices(candidates: IntArray, lists: IntArray, item_count: int) -> IntArray:
    """Return each listed item's column in `candidates`, or -1 if it is absent or a duplicate."""
    indices = np.full(lists.shape, -1, np.int32)
    ranks = np.full(item_count + 1, -1, np.int32)  # padding, -1, reads the last entry
    for row in range(len(lists)):
        remaining = 0
        for rank, item in enumerate(lists[row]):
            if 0 <= item < item_count and ranks[item] < 0:
                ranks[item] = rank
                remaining += 1
        for column, item in enumerate(candidates[row]):
            if ranks[item] >= 0:
                indices[row, ranks[item]] = column
                if not (remaining := remaining - 1):
                    break
        for item in lists[row]:
            if 0 <= item < item_count:
                ranks[item] = -1
    return indices
