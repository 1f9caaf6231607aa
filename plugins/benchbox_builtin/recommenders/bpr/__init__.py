"""Matrix factorisation for Bayesian personalised ranking."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from benchbox import Factors, Training, about
from benchbox_builtin.references import get_bibtex


def _estimate_memory(users: int, items: int, pairs: int, options: Mapping[str, Any]) -> int:
    return int(4 * (users + items) * options["factors"] + 24 * pairs)


@about(
    citation="Rendle, Freudenthaler, Gantner and Schmidt-Thieme, BPR: Bayesian Personalized "
    "Ranking from Implicit Feedback, 2009",
    bibtex=get_bibtex("rendle2009"),
    uses_weights=False,
    memory=_estimate_memory,
    search_space={
        "factors": [16, 32, 64, 128, 256],
        "learning_rate": {"low": 0.005, "high": 0.2, "log": True},
        "regularization": {"low": 0.0001, "high": 0.1, "log": True},
        "epochs": {"low": 30, "high": 500, "log": True},
    },
)
def fit_bpr(
    training: Training,
    *,
    factors: Annotated[int, Field(ge=1, le=2048)] = 64,
    learning_rate: PositiveFloat = 0.05,
    regularization: NonNegativeFloat = 0.01,
    epochs: PositiveInt = 100,
) -> Factors:
    """Factors that rank a user's items above uniformly drawn others, by stochastic gradients."""
    from benchbox_builtin.recommenders.bpr.solver import solve_bpr

    return solve_bpr(training, factors, learning_rate, regularization, epochs)


RECOMMENDERS = {"bpr": fit_bpr}
