"""Popularity bias and diversity. A user is omitted if the formula has no value for them."""

from itertools import batched
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from benchbox import Grouping, Ranking, about
from benchbox_builtin.groups.binning import TAIL_CODE, bin_by_popularity
from benchbox_builtin.references import get_bibtex
from benchbox_builtin.rerankers.distributions import (
    MAX_DIVERGENCE,
    Divergence,
    build_distributions,
    compute_divergence_term,
)

if TYPE_CHECKING:
    import pandas as pd

type PerUser = NDArray[np.float64]

MAX_COSINE_COUNT = 1 << 24
VARGAS = about(
    citation="Vargas and Castells, Rank and Relevance in Novelty and Diversity Metrics, 2011",
    bibtex=get_bibtex("vargas2011"),
    omits_users=True,
)


@about(
    citation="Kowald, Schedl and Lex, The Unfairness of Popularity Bias in Music, 2020",
    bibtex=get_bibtex("kowald2020"),
    lower_is_better=True,
)
def compute_delta_gap(ranking: Ranking) -> float | None:
    """The percentage by which the lists' mean popularity exceeds that of the users' profiles."""
    profiles = ranking.training_popularity
    lists = _average_over_lists(ranking, ranking.popularity)
    is_valid = ~np.isnan(profiles + lists)
    total = profiles[is_valid].sum()
    return float(100 * (lists[is_valid].sum() / total - 1)) if total else None


@about(
    citation="Steck, Calibrated Recommendations, 2018",
    bibtex=get_bibtex("steck2018"),
    lower_is_better=True,
    omits_users=True,
)
def compute_miscalibration(
    ranking: Ranking,
    features: pd.DataFrame | None = None,
    groups: Grouping | None = None,
    *,
    divergence: Divergence = "kl",
) -> PerUser:
    """The divergence of the list's categories from the profile's: KL in nats, or JS in bits.

    The categories are `features`, item `groups`, or by default the head, mid and tail items.
    """
    from scipy.sparse import csr_array

    distributions = build_distributions(features, groups, ranking.popularity)
    is_listed = ranking.items >= 0
    starts = np.cumulative_sum(is_listed.sum(axis=1), include_initial=True)
    lists = csr_array(
        (np.ones(starts[-1]), ranking.items[is_listed], starts), ranking.training.shape
    )
    profiles, listed = (each @ distributions for each in (ranking.training, lists))
    profile_sizes: PerUser = profiles.sum(axis=1)
    list_sizes: PerUser = listed.sum(axis=1)
    shared = profiles.multiply(listed > 0).tocoo()
    if not shared.nnz:
        return np.where(profile_sizes > 0, MAX_DIVERGENCE[divergence], np.nan)
    terms = compute_divergence_term(
        shared.data / profile_sizes[shared.row],
        listed[shared.coords] / list_sizes[shared.row],
        divergence == "kl",
    )
    values = MAX_DIVERGENCE[divergence] + np.bincount(shared.row, terms, len(profile_sizes))
    return np.where(profile_sizes > 0, values.clip(min=0), np.nan)


@VARGAS
def compute_novelty(ranking: Ranking) -> PerUser:
    """The listed items' mean -log2(training listeners / users). No listener counts as one."""
    user_count = ranking.all_training.shape[0]
    return _average_over_lists(ranking, np.log2(user_count / np.maximum(ranking.popularity, 1)))


@VARGAS
def compute_intra_list_diversity(ranking: Ranking, features: pd.DataFrame | None = None) -> PerUser:
    """One minus the mean cosine of a list's pairs, by `features` or by training listeners."""
    from benchbox_builtin.rerankers.similarity import create_similarity

    numbers, compute_cosines = create_similarity(ranking.items, ranking.all_training, features)
    sums, sizes = np.zeros(len(numbers)), (ranking.items >= 0).sum(axis=1)
    # Each call traverses its items' listeners once, so it covers as many ranks as memory allows.
    ranks_per_call = max(1, MAX_COSINE_COUNT // max(1, numbers.size))
    for ranks in batched(range(1, ranking.k), ranks_per_call, strict=False):
        is_earlier = np.greater.outer(ranks, range(ranks[-1]))
        earlier = numbers[:, : ranks[-1]].repeat(len(ranks), axis=0)
        cosines = compute_cosines(numbers[:, ranks].ravel(), earlier)
        sums += cosines.reshape(len(numbers), is_earlier.size) @ is_earlier.ravel()
    return (1 - _divide(sums, sizes * (sizes - 1) // 2)).clip(min=0)


@about(omits_users=True)
def compute_tail_share(ranking: Ranking) -> PerUser:
    """The list's share of tail items: the least popular, which hold 20% of the training pairs."""
    return _average_over_lists(ranking, bin_by_popularity(ranking.popularity) == TAIL_CODE)


def _average_over_lists(ranking: Ranking, values: NDArray[Any]) -> PerUser:
    # The index -1 takes the appended 0. A product sums short rows faster than `sum` does.
    listed, ones = np.append(values, 0.0).take(ranking.items), np.ones(ranking.k)
    return _divide(listed @ ones, (ranking.items >= 0) @ ones)


def _divide(sums: NDArray[Any], counts: NDArray[Any]) -> PerUser:
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
