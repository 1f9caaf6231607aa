"""Hu, Koren and Volinsky's matrix factorisation, built in and through the `implicit` library."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from benchbox import Factors, Model, Training, about
from benchbox_builtin.references import get_bibtex

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Options = Mapping[str, Any]
type FactorCount = Annotated[int, Field(ge=1, le=2048)]

CITATION = "Hu, Koren and Volinsky, Collaborative Filtering for Implicit Feedback Datasets, 2008"


def _estimate_memory(user_count: int, item_count: int, pair_count: int, options: Options) -> int:
    return int(4 * (user_count + item_count) * options["factors"] + 16 * pair_count)


def _fit_warm_up_model(options: Options) -> Factors:
    from scipy.sparse import csr_array

    from benchbox_builtin.recommenders.als.products import MAX_REGISTER_WIDTH

    training = Training(weights=csr_array(np.eye(2, dtype=np.float32)))
    # One kernel serves every greater width, and the cost of a fit is cubic in the width.
    return fit_als(training, factors=min(options["factors"], MAX_REGISTER_WIDTH + 1), iterations=1)


ABOUT_ALS = about(citation=CITATION, bibtex=get_bibtex("hu2008"), memory=_estimate_memory)


@replace(ABOUT_ALS, warm_up=_fit_warm_up_model)
def fit_als(
    training: Training,
    *,
    factors: FactorCount = 50,
    regularization: NonNegativeFloat | Literal["auto"] = "auto",
    scale: PositiveFloat = 1.0,
    iterations: PositiveInt = 100,
    tolerance: NonNegativeFloat = 1e-5,
) -> Factors:
    """Alternating least squares, with confidence `scale` × weight.

    The `regularization` "auto" is 0.01 for binary weights, and grows with the mean confidence. It
    stops when the loss's relative decrease falls below `tolerance`, or after `iterations`.
    """
    from benchbox_builtin.recommenders.als.solver import fit_factors

    confidences = _compute_confidences(training, scale)
    if regularization == "auto":
        regularization = choose_regularization(confidences, factors)
    return fit_factors(
        confidences,
        factors=factors,
        regularization=regularization,
        iterations=iterations,
        tolerance=tolerance,
        seed=training.seed,
        threads=training.threads,
        progress=training.progress,
        initial=training.previous,
    )


@ABOUT_ALS
def fit_implicit_als(
    training: Training,
    *,
    factors: FactorCount = 50,
    regularization: NonNegativeFloat = 0.01,
    scale: PositiveFloat = 1.0,
    iterations: PositiveInt = 100,
) -> Factors:
    """The `implicit` library's ALS on the CPU, for exactly `iterations`, as the paper ran it."""
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            factors=factors,
            regularization=regularization,
            iterations=iterations,
            num_threads=training.threads,
            random_state=training.seed,
        )
        model.fit(
            csr_matrix(_compute_confidences(training, scale)),
            show_progress=False,
            callback=lambda iteration, *_: training.progress(iteration + 1, iterations),
        )
    return Factors(model.user_factors, model.item_factors)


def choose_regularization(confidences: csr_array[np.float32], factors: int) -> float:
    """Return a value at which a converged fit overfits no more than `implicit`'s does at 0.01.

    The larger the confidences, the further from the minimum `implicit` stops, which regularizes it.
    The cap keeps the value well below the model's singular values, near √(pairs / factors). For
    `factors` below 200 it equals the cap at 200, since smaller models overfit less.
    """
    excess = confidences.data.sum(dtype=np.float64) / max(1, confidences.nnz) - 1
    cap = np.sqrt(confidences.nnz / max(factors, 200))
    return 0.01 + float(np.clip(excess, 0, cap)) / 2


def _compute_confidences(training: Training, scale: float) -> csr_array[np.float32]:
    return training.weights if scale == 1 else training.weights * np.float32(scale)


RECOMMENDERS: dict[str, Callable[..., Model]] = {"als": fit_als, "implicit-als": fit_implicit_als}
