"""Compiled loops of the re-rankers that use only the candidates' order.

Each returns items of shape (rows, k), padded with -1.
"""

from itertools import accumulate
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

type Array = NDArray[Any]

#: This many halvings narrow the adjusted significance level to 1e-10, as in LensKit.
BISECTION_COUNT = 34


def compute_minimum_counts(k: int, p: float, alpha: float) -> Array:
    """Return FA*IR's minimum number of protected items in each prefix, shape (k,)."""
    # The binomial CDF by prefix. Unlike scipy's, this recurrence is exact for p = 0.5, whose
    # values the bisection reaches exactly.
    cdfs = accumulate(range(k), lambda cdf, _: np.convolve(cdf, [1 - p, p])[:k], initial=np.ones(k))
    distribution = np.array(list(cdfs)[1:])
    level, step = 0.5, 0.25
    for _ in range(BISECTION_COUNT):
        is_strict = _compute_failure_probability((distribution < level).sum(axis=1), p) > alpha
        level, step = level - step if is_strict else level + step, step / 2
    return np.asarray((distribution < level).sum(axis=1))


@njit(cache=True, nogil=True)
def _compute_failure_probability(minimums: Array, p: float) -> float:
    """Return the probability that a Bernoulli(p) ranking is below `minimums` in some prefix."""
    surviving = np.zeros(len(minimums) + 1)
    surviving[0] = 1
    for minimum in minimums:
        surviving[1:] = (1 - p) * surviving[1:] + p * surviving[:-1]
        surviving[0] *= 1 - p
        surviving[:minimum] = 0
    return float(1 - surviving.sum())


@njit(cache=True, nogil=True)
def merge_classes(items: Array, is_favored: Array, minimums: Array, lead: float) -> Array:
    """Merge the favoured candidates with the others, keeping the order within each class.

    A favoured one goes next if it is less than `lead` ranks behind the best other one, or if the
    list has fewer favoured items than that rank's entry of `minimums`.
    """
    lists, end = np.full((len(items), len(minimums)), -1), items.shape[1]
    for row in range(len(items)):
        candidates, favored_count = items[row], 0
        favored = _find_next(candidates, is_favored, True, 0)
        other = _find_next(candidates, is_favored, False, 0)
        for rank, minimum in enumerate(minimums):
            is_due = other == end or favored_count < minimum or favored - other < lead
            if favored < end and is_due:
                lists[row, rank], favored_count = candidates[favored], favored_count + 1
                favored = _find_next(candidates, is_favored, True, favored + 1)
            elif other < end:
                lists[row, rank] = candidates[other]
                other = _find_next(candidates, is_favored, False, other + 1)
    return lists


@njit(inline="always")
def _find_next(candidates: Array, is_favored: Array, expected: bool, start: int) -> int:
    for column in range(start, len(candidates)):
        if candidates[column] >= 0 and is_favored[candidates[column]] == expected:
            return column
    return len(candidates)


@njit(cache=True, nogil=True)
def allocate_copies(items: Array, copies: Array, k: int) -> Array:
    """Let the rows take turns to select their best candidate that has `copies` left."""
    is_selected, (row_count, end) = np.zeros(items.shape, np.bool_), items.shape
    cursors, counts = np.zeros((2, row_count), np.int64)
    available_count = np.count_nonzero(copies)
    for turn in range(k * row_count):
        row = turn % row_count
        column = cursors[row]
        while column < end and (items[row, column] < 0 or not copies[items[row, column]]):
            column += 1
        cursors[row] = min(column + 1, end)
        if column < end:
            is_selected[row, column], counts[row] = True, counts[row] + 1
            copies[items[row, column]] -= 1
            available_count -= copies[items[row, column]] == 0
        elif available_count <= counts[row] and available_count == np.count_nonzero(
            copies[items[row][is_selected[row]]]
        ):
            break  # the user has no option in the whole catalogue, and not just in the candidates
    lists = np.full((row_count, k), -1)
    for row in range(row_count):
        rank, free_count = 0, k - counts[row]
        for column in range(end):
            if is_selected[row, column] or free_count:
                free_count -= not is_selected[row, column]
                lists[row, rank], rank = items[row, column], rank + 1
    return lists
