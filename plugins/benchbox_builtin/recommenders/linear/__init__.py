"""Linear models, which reconstruct each user's weights from those weights."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from benchbox import Factors, Model, SparseProduct, Training, about
from benchbox_builtin.references import get_bibtex

EASE_SEARCH_SPACE = {"regularization": {"low": 1.0, "high": 1e7, "log": True}}


def is_solved_on_users(users: int, items: int) -> bool:
    """Return whether EASE is quicker on the users' Gram matrix, which needs double precision."""
    return users < 0.7 * items


def _estimate_ease_memory(users: int, items: int, pairs: int, options: Mapping[str, Any]) -> int:
    """Return the bytes of a double-precision Gram matrix and of the input."""
    return 8 * (users if is_solved_on_users(users, items) else items) ** 2 + 16 * pairs


@about(
    citation="Steck, Embarrassingly Shallow Autoencoders for Sparse Data, 2019",
    bibtex=get_bibtex("steck2019"),
    uses_seed=False,
    deterministic=False,  # LAPACK's blocking depends on the thread count
    memory=_estimate_ease_memory,
    memory_advice="Use item-knn or rp3beta, which store k neighbours per item, or drop rare items "
    "with protocol.min_users_per_item.",
    search_space=EASE_SEARCH_SPACE,
)
def fit_ease(training: Training, *, regularization: PositiveFloat = 500.0) -> Model:
    """Ridge regression of each item on all other items, in closed form."""
    from benchbox_builtin.recommenders.linear.ease import solve_ease

    return solve_ease(training, regularization)


@about(
    citation="Ning and Karypis, SLIM: Sparse Linear Methods for Top-N Recommender Systems, 2011",
    bibtex=get_bibtex("ning2011"),
    uses_seed=False,
    search_space={
        "l1": {"low": 0.01, "high": 100.0, "log": True},
        "l2": {"low": 1.0, "high": 1e5, "log": True},
        "k": {"low": 5, "high": 1000, "log": True},
    },
)
def fit_slim(
    training: Training,
    *,
    l1: NonNegativeFloat = 1.0,
    l2: NonNegativeFloat = 100.0,
    k: PositiveInt = 100,
) -> SparseProduct:
    """Non-negative elastic net of each item on all other items; the k largest weights are kept."""
    from benchbox_builtin.recommenders.linear.slim import solve_slim

    return SparseProduct(training.weights, solve_slim(training, l1, l2, k))


@about(
    citation="Cremonesi, Koren and Turrin, Performance of Recommender Algorithms on Top-N "
    "Recommendation Tasks, 2010",
    bibtex=get_bibtex("cremonesi2010"),
    uses_seed=False,
    search_space={"factors": {"low": 2, "high": 512, "log": True}},
)
def fit_pure_svd(
    training: Training, *, factors: Annotated[int, Field(ge=1, le=2048)] = 50
) -> Factors:
    """The truncated singular value decomposition of the weights."""
    from benchbox_builtin.recommenders.linear.svd import compute_truncated_svd

    return compute_truncated_svd(training.weights, factors, training.threads)


RECOMMENDERS: dict[str, Callable[..., Model]] = {
    "ease": fit_ease,
    "slim": fit_slim,
    "pure-svd": fit_pure_svd,
}
