"""Items as distributions over categories, and the divergence of a list from a profile."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchbox import Grouping, InputError
from benchbox_builtin.groups.binning import POPULARITY_BINS, bin_by_popularity

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

type Divergence = Literal["kl", "js"]

#: Steck's weight of the profile in the list's distribution, which keeps KL finite.
SMOOTHING = 0.01
#: The divergence of distributions that share no category: KL in nats, Jensen-Shannon in bits.
MAX_DIVERGENCE = {"kl": float(-np.log(SMOOTHING)), "js": 1.0}


def get_item_groups(groups: Grouping | None, popularity: NDArray[Any]) -> Grouping:
    """Return `groups`, or by default the head, mid and tail items."""
    if groups is None:
        return Grouping("items", POPULARITY_BINS, bin_by_popularity(popularity))
    if groups.axis != "items":
        raise InputError('groups must partition items, like "popularity"; got groups of users.')
    return groups


def build_distributions(
    features: pd.DataFrame | None, groups: Grouping | None, popularity: NDArray[Any]
) -> csr_array[np.float64]:
    """Return shape (items, categories). A row sums to 1, or is empty if it has no features."""
    from scipy.sparse import csr_array, eye_array

    if features is None:
        groups = get_item_groups(groups, popularity)
        return eye_array(len(groups.names), format="csr")[groups.codes]
    if groups is not None:
        raise InputError("features and groups both define the categories. Keep one.")
    distributions = csr_array(features.to_numpy(np.float64))
    for column in distributions.indices[distributions.data < 0][:1]:
        raise InputError(
            f"features must be non-negative to form distributions; {features.columns[column]!r} "
            "has a negative value."
        )
    distributions.data /= np.repeat(distributions.sum(axis=1), np.diff(distributions.indptr))
    return distributions


def compute_divergence_term(profile: Any, listed: Any, is_kl: bool) -> Any:
    """Return a category's term, given its positive shares of the profile and of the list.

    The divergence is `MAX_DIVERGENCE` plus these terms, so only shared categories cost time.
    """
    if is_kl:
        return -profile * np.log(1 + (1 - SMOOTHING) / SMOOTHING * listed / profile)
    total = profile + listed
    return (profile * np.log2(profile / total) + listed * np.log2(listed / total)) / 2
