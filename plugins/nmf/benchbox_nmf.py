"""Another library's model as a benchbox recommender."""

from collections.abc import Callable

from pydantic import PositiveInt

import benchbox


@benchbox.about(
    citation="Lee and Seung, Learning the Parts of Objects by Non-Negative Matrix Factorization, "
    "1999",
    deterministic=False,  # BLAS may sum in another order at another thread count
    search_space={"factors": {"low": 4, "high": 128, "log": True}},
)
def fit_nmf(
    training: benchbox.Training, *, factors: PositiveInt = 20, iterations: PositiveInt = 500
) -> benchbox.Factors:
    """Non-negative matrix factorisation, by scikit-learn."""
    # Imported here, so that listing plugins stays quick.
    from sklearn.decomposition import NMF

    model = NMF(factors, init="random", max_iter=iterations, random_state=training.seed)
    user_factors = model.fit_transform(training.weights)
    return benchbox.Factors(user_factors, model.components_.T)


@benchbox.hookimpl
def benchbox_recommenders() -> dict[str, Callable[..., benchbox.Model]]:
    return {"nmf": fit_nmf}
