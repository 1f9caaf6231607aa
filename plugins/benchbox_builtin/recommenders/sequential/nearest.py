"""Selection of the k most similar sessions, without sorting."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from benchbox_builtin.recommenders.sequential.pairs import Indices

type Values = NDArray[np.float64]


@njit(cache=True, nogil=True)
def keep_nearest(sessions: Indices, similarities: Values, k: int, copies: Values) -> int:
    """Move the k most similar sessions to the front, and return their number.

    The earlier one wins a tie. `copies` is scratch space of shape (2, sessions + 1).
    """
    if len(similarities) <= k:
        return len(similarities)
    threshold, tie_count = _find_kth_largest(similarities, k, copies)
    count = np.uint64(0)
    for rank in range(np.uint64(len(similarities))):
        similarity = similarities[rank]
        sessions[count], similarities[count] = sessions[rank], similarity
        is_tied = similarity == threshold
        tie_count -= is_tied
        count += np.uint64((similarity > threshold) | (is_tied & (tie_count >= 0)))
    return k


@njit(cache=True, nogil=True)
def _find_kth_largest(values: Values, k: int, copies: Values) -> tuple[float, int]:
    """Return the k-th largest value, and how many of the k largest equal it, by quickselect."""
    size, source, target = len(values), copies[0], copies[1]
    for entry in range(size):
        source[entry] = values[entry]
    while True:
        pivot, above_end, below_end = source[size // 2], np.uint64(0), np.uint64(0)
        for index in range(np.uint64(size)):
            target[above_end] = source[below_end] = value = source[index]
            above_end += np.uint64(value > pivot)
            below_end += np.uint64(value < pivot)
        above_count, below_count = int(np.int64(above_end)), int(np.int64(below_end))
        if above_count >= k:
            source, target, size = target, source, above_count
        elif size - below_count >= k:
            return pivot, k - above_count
        else:
            size, k = below_count, k - (size - below_count)
