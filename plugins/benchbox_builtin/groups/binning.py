"""Assigns numbers to bins. Equal numbers always share a bin, so that no result depends on ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

POPULARITY_BINS = "head", "mid", "tail"
TAIL_CODE = POPULARITY_BINS.index("tail")
#: The share of the training pairs in the head, and in the tail.
DEFAULT_SHARE = 0.2


def bin_by_quantile(values: NDArray[Any], count: int) -> NDArray[np.int64]:
    """Return the bin, among `count` of equal size, that holds each value's mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((count * (2 * counts.cumsum() - counts) // (2 * len(values)))[inverse])


def bin_by_popularity(
    popularity: NDArray[np.integer[Any]], head: float = DEFAULT_SHARE, tail: float = DEFAULT_SHARE
) -> NDArray[np.int64]:
    """Return each item's index into `POPULARITY_BINS`.

    An item is in the head if more popular items hold less than the share `head` of all pairs, and
    in the tail if less popular items hold less than the share `tail`. Both thus reach their share.
    """
    pairs = np.bincount(popularity) * np.arange(popularity.max(initial=-1) + 1)
    total, cumulative = max(1, pairs.sum()), pairs.cumsum()
    is_head, is_tail = (
        (pairs.sum() - cumulative) / total < head,
        (cumulative - pairs) / total < tail,
    )
    return np.asarray(np.select([is_head & (pairs > 0), is_tail], [0, TAIL_CODE], 1)[popularity])
