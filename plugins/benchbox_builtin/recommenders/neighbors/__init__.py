"""Neighbourhood models, which keep k neighbours for each item or user."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt

from benchbox import Model, SparseProduct, Training, about
from benchbox_builtin.references import get_bibtex

type Weighting = Literal["none", "tf-idf", "bm25"]

NEIGHBOR_COUNTS = {"low": 5, "high": 1000, "log": True}
KNN_SEARCH_SPACE = {
    "k": NEIGHBOR_COUNTS,
    "shrink": {"low": 0.1, "high": 1000.0, "log": True},
    "weighting": ["none", "tf-idf", "bm25"],
}
#: RecBole's ItemKNN adds this to the denominator of the binary cosine, where it orders near ties.
MIN_BINARY_SHRINK = 1e-6


def _is_weighted(options: Mapping[str, Any]) -> bool:
    return bool(options["weighted"])


@about(
    citation="Deshpande and Karypis, Item-Based Top-N Recommendation Algorithms, 2004",
    bibtex=get_bibtex("deshpande2004"),
    uses_weights=_is_weighted,
    uses_seed=False,
    search_space=KNN_SEARCH_SPACE,
)
def fit_item_knn(
    training: Training,
    *,
    k: PositiveInt = 100,
    shrink: NonNegativeFloat = 0.0,
    weighted: bool = False,
    weighting: Weighting = "none",
) -> SparseProduct:
    """The summed cosine similarity of a user's items to each item, among its k nearest.

    It uses the signal's weights only with `weighted`.
    """
    from benchbox_builtin.recommenders.neighbors.cosine import find_neighbors

    weights = training.weights if weighted else training.weights.sign()
    if not weighted:
        shrink = max(shrink, MIN_BINARY_SHRINK)
    neighbors = find_neighbors(training, ("items", weighted), weights.T, k, shrink, weighting)
    return SparseProduct(weights, neighbors.T.tocsr())


@about(
    citation="Sarwar, Karypis, Konstan and Riedl, Analysis of Recommendation Algorithms for "
    "E-Commerce, 2000",
    bibtex=get_bibtex("sarwar2000"),
    uses_seed=False,
    search_space=KNN_SEARCH_SPACE,
)
def fit_user_knn(
    training: Training,
    *,
    k: PositiveInt = 100,
    shrink: NonNegativeFloat = 0.0,
    weighting: Weighting = "none",
) -> SparseProduct:
    """The weights of a user's k nearest users, each multiplied by their cosine similarity."""
    from benchbox_builtin.recommenders.neighbors.cosine import find_neighbors

    neighbors = find_neighbors(training, "users", training.weights, k, shrink, weighting)
    return SparseProduct(neighbors, training.weights)


@about(
    citation="Paudel, Christoffel, Newell and Bernstein, Updatable, Accurate, Diverse, and "
    "Scalable Recommendations for Interactive Applications, 2016",
    bibtex=get_bibtex("paudel2016"),
    uses_seed=False,
    search_space={
        "k": NEIGHBOR_COUNTS,
        "alpha": {"low": 0.0, "high": 2.0},
        "beta": {"low": 0.0, "high": 1.0},
        "normalize": [False, True],
    },
)
def fit_rp3beta(
    training: Training,
    *,
    k: PositiveInt = 100,
    alpha: NonNegativeFloat = 1.0,
    beta: NonNegativeFloat = 0.6,
    normalize: bool = False,
) -> SparseProduct:
    """Three-step random walks, divided by popularity to the power `beta`. 0 gives P3alpha."""
    from benchbox_builtin.recommenders.neighbors.random_walk import compute_transitions

    transitions = compute_transitions(training.weights, k, alpha, beta, normalize, training.threads)
    return SparseProduct(training.weights, transitions)


RECOMMENDERS: dict[str, Callable[..., Model]] = {
    "item-knn": fit_item_knn,
    "user-knn": fit_user_knn,
    "rp3beta": fit_rp3beta,
}
