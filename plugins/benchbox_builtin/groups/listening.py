"""Groups that follow from the training pairs."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from benchbox import GroupData, Grouping, about
from benchbox_builtin.groups.binning import (
    DEFAULT_SHARE,
    POPULARITY_BINS,
    bin_by_popularity,
    bin_by_quantile,
)

type Share = Annotated[float, Field(gt=0, lt=1)]

TERCILES = "low", "medium", "high"


def group_by_activity(data: GroupData) -> Grouping:
    """User terciles by the number of training items."""
    return Grouping("users", TERCILES, bin_by_quantile(np.diff(data.training.indptr), 3))


def group_by_mainstreaminess(data: GroupData, *, top: Share = 0.2) -> Grouping:
    """User terciles by the share of their training items among the most popular `top` of items."""
    threshold = np.sort(data.popularity)[-max(1, round(top * len(data.popularity)))]
    sizes = np.diff(data.training.indptr)
    counts = data.training @ (data.popularity >= threshold).astype(np.float32)
    codes, has_items = np.full(len(sizes), -1), sizes > 0
    codes[has_items] = bin_by_quantile(counts[has_items] / sizes[has_items], 3)
    return Grouping("users", TERCILES, codes)


def _check_shares(options: Mapping[str, Any]) -> str | None:
    total = options["head"] + options["tail"]
    return f"head + tail must be at most 1; got {total:g}." if total > 1 else None


@about(check=_check_shares)
def group_by_popularity(
    data: GroupData, *, head: Share = DEFAULT_SHARE, tail: Share = DEFAULT_SHARE
) -> Grouping:
    """Head, mid and tail items by listeners. `head` and `tail` are shares of the training pairs."""
    return Grouping("items", POPULARITY_BINS, bin_by_popularity(data.popularity, head, tail))
