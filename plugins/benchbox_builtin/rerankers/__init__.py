"""Re-rankers, by public name. Ties go to the candidate that the recommender ranked first."""

from collections.abc import Callable
from difflib import get_close_matches
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat

from benchbox import Candidates, Grouping, InputError, about, warn
from benchbox_builtin.groups.binning import TAIL_CODE, bin_by_popularity
from benchbox_builtin.references import get_bibtex
from benchbox_builtin.rerankers.distributions import (
    Divergence,
    build_distributions,
    get_item_groups,
)

if TYPE_CHECKING:
    import pandas as pd

type Lists = NDArray[np.integer[Any]]
type Strength = Annotated[float, Field(ge=0, le=1)]
type Probability = Annotated[float, Field(gt=0, lt=1)]
type GroupNames = str | Annotated[list[str], Field(min_length=1)]

STRENGTHS = {"strength": {"low": 0.0, "high": 1.0}}


def keep_order(candidates: Candidates) -> Lists:
    """The recommender's own order."""
    return candidates.items[:, : candidates.k]


@about(
    citation="Carbonell and Goldstein, The Use of MMR, 1998",
    bibtex=get_bibtex("carbonell1998"),
    search_space=STRENGTHS,
)
def rerank_mmr(
    candidates: Candidates, features: pd.DataFrame | None = None, *, strength: Strength = 0.3
) -> Lists:
    """Maximal marginal relevance: penalises the highest cosine to an item that is already listed.

    The cosine is of `features`, or by default of the items' training listeners.
    """
    from benchbox_builtin.rerankers.greedy import select_mmr

    return select_mmr(candidates, features, strength)


@about(
    citation="Abdollahpouri, Burke and Mobasher, Managing Popularity Bias, 2019",
    bibtex=get_bibtex("abdollahpouri2019"),
    search_space=STRENGTHS,
)
def rerank_xquad(
    candidates: Candidates,
    groups: Grouping | None = None,
    *,
    strength: Strength = 0.5,
    smooth: bool = False,
) -> Lists:
    """Favours the item groups that the profile has and the list lacks; by default tail and rest.

    A group is covered by one listed item, or with `smooth` by its share of the list.
    """
    from benchbox_builtin.rerankers.greedy import select_xquad

    if groups is None:
        codes = (bin_by_popularity(candidates.popularity) == TAIL_CODE).astype(np.int32)
    else:
        codes = get_item_groups(groups, candidates.popularity).codes.astype(np.int32)
    history = candidates.history.indptr, candidates.history.indices
    return select_xquad(
        candidates.items, candidates.relevance, history, codes, candidates.k, strength, smooth
    )


@about(
    citation="Steck, Calibrated Recommendations, 2018",
    bibtex=get_bibtex("steck2018"),
    search_space=STRENGTHS,
)
def rerank_calibrated(
    candidates: Candidates,
    features: pd.DataFrame | None = None,
    groups: Grouping | None = None,
    *,
    strength: Strength = 0.5,
    divergence: Divergence = "kl",
) -> Lists:
    """Matches the list's distribution over categories to the profile's.

    The categories are `features`, item `groups`, or by default the head, mid and tail items.
    """
    from benchbox_builtin.rerankers.calibration import select_calibrated

    distributions = build_distributions(features, groups, candidates.popularity)
    return select_calibrated(candidates, distributions, strength, divergence)


@about(citation="Zehlike et al., FA*IR, 2017", bibtex=get_bibtex("zehlike2017"))
def rerank_fair(
    candidates: Candidates,
    groups: Grouping | None = None,
    *,
    protected: GroupNames = "tail",
    p: Probability = 0.5,
    alpha: Probability = 0.1,
) -> Lists:
    """FA*IR: no prefix has significantly less than the share `p` of `protected` items.

    `protected` names item `groups`, which by default are head, mid and tail.
    """
    from benchbox_builtin.rerankers.quotas import compute_minimum_counts, merge_classes

    is_protected = _find_members(candidates, groups, "protected", protected)
    minimums = compute_minimum_counts(candidates.k, p, alpha)
    lists = merge_classes(candidates.items, is_protected, minimums, 0.0)
    counts = (is_protected[lists] & (lists >= 0)).sum(axis=1)
    if 2 * np.count_nonzero(counts < minimums[-1]) > len(lists):
        warn(
            f"fair with protected = {protected!r} needs {minimums[-1]} protected items in a list, "
            "and most users have fewer among their candidates. Raise candidates."
        )
    return lists


@about(
    citation="Ferraro, Serra and Bauer, Break the Loop, 2021",
    bibtex=get_bibtex("ferraro2021"),
    search_space={"strength": {"low": 0.0, "high": 100.0}},
)
def rerank_with_penalty(
    candidates: Candidates,
    groups: Grouping | None = None,
    *,
    penalized: GroupNames = "head",
    strength: NonNegativeFloat = 10.0,
) -> Lists:
    """Adds `strength` positions to the rank of each `penalized` item.

    `penalized` names item `groups`, which by default are head, mid and tail.
    """
    from benchbox_builtin.rerankers.quotas import merge_classes

    is_penalized = _find_members(candidates, groups, "penalized", penalized)
    return merge_classes(candidates.items, ~is_penalized, np.zeros(candidates.k, int), strength)


@about(
    citation="Patro et al., FairRec, 2020", bibtex=get_bibtex("patro2020"), search_space=STRENGTHS
)
def rerank_fairrec(candidates: Candidates, *, strength: Strength = 1.0) -> Lists:
    """FairRec: users take turns to give each item `strength` times an equal share of exposure."""
    from benchbox_builtin.rerankers.quotas import allocate_copies

    slot_count, item_count = len(candidates.items) * candidates.k, candidates.is_rankable.sum()
    # The decimal value is exact, where 0.29 * 100 would be rounded down to 28.
    copy_count = Fraction(str(strength)) * slot_count // max(1, int(item_count))
    if strength and not copy_count:
        warn(
            f"fairrec with strength = {strength:g} leaves lists unchanged, as strength × users × k "
            f"is less than the {item_count:,} items."
        )
    return allocate_copies(candidates.items, copy_count * candidates.is_rankable, candidates.k)


def _find_members(
    candidates: Candidates, groups: Grouping | None, option: str, names: str | list[str]
) -> NDArray[np.bool_]:
    groups = get_item_groups(groups, candidates.popularity)
    names = [names] if isinstance(names, str) else names
    for name in (name for name in names if name not in groups.names):
        nearest = ", ".join(get_close_matches(name, groups.names, n=10, cutoff=0))
        raise InputError(f"{option} = {name!r} is not a group. The closest names are: {nearest}.")
    return np.array([name in names for name in groups.names])[groups.codes]


RERANKERS: dict[str, Callable[..., Lists]] = {
    "none": keep_order,
    "mmr": rerank_mmr,
    "xquad": rerank_xquad,
    "calibration": rerank_calibrated,
    "fair": rerank_fair,
    "rank-penalty": rerank_with_penalty,
    "fairrec": rerank_fairrec,
}
