"""Simulated listeners: which recommended items they play."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveInt

from benchbox import Exposure, about
from benchbox_builtin.references import get_bibtex

type PlayCount = Annotated[int, Field(ge=1, le=1_000)]


@about(citation="Lesota, Geiger, Walder, Kowald and Schedl, Oh, Behave!, RecSys 2024")
def choose_by_rank_decay(
    exposure: Exposure, *, decay: NonNegativeFloat = 0.1, plays: PlayCount = 1
) -> NDArray[np.int64]:
    """Each user accepts one item, with probability proportional to exp(−decay × rank)."""
    ranks = np.arange(exposure.items.shape[1])
    # The maximum of log-weights plus Gumbel noise is a draw in proportion to the weights.
    keys = exposure.rng.gumbel(size=exposure.items.shape) - decay * ranks
    chosen = np.where(exposure.items >= 0, keys, -np.inf).argmax(axis=1)
    return np.where((ranks == chosen[:, None]) & (exposure.items >= 0), plays, 0)


@about(
    citation="Ferraro, Serra and Bauer, Break the Loop, CHIIR 2021",
    bibtex=get_bibtex("ferraro2021"),
)
def choose_top_n(
    exposure: Exposure, *, count: PositiveInt = 10, plays: PlayCount = 10
) -> NDArray[np.int64]:
    """Each user accepts the first `count` items."""
    return np.where((np.arange(exposure.items.shape[1]) < count) & (exposure.items >= 0), plays, 0)


CHOICE_MODELS: dict[str, Callable[..., NDArray[np.int64]]] = {
    "rank-decay": choose_by_rank_decay,
    "top-n": choose_top_n,
}
