"""Summaries of a user's plays of an item."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from benchbox import History, Weights, about
from benchbox_builtin.references import get_bibtex

type UnitInterval = Annotated[float, Field(ge=0, le=1)]

FERRARO = (
    "Ferraro, Quadrana, Oramas and Serra, Maximizing the Engagement: "
    "Exploring New Signals of Implicit Feedback in Music Recommendations"
)


def compute_binary(history: History) -> Weights:
    """1 for every item that was played."""
    return np.ones(len(history))


@about(requires_columns=["rating"])
def compute_rating(history: History) -> Weights:
    """The mean of the `rating` column."""
    return history.sum(history.rating) / history.sum(1)


def count_plays(history: History) -> Weights:
    """The number of plays."""
    return history.sum(1)


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def count_tracks(history: History) -> Weights:
    """The number of distinct tracks."""
    return history.distinct(history.track)


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def count_days(history: History) -> Weights:
    """The number of listening days."""
    return history.day_number[history.starts[1:] - 1]


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def compute_engagement(history: History) -> Weights:
    """Plays, each weighted by the log of its listening day."""
    logarithms = np.log1p(np.arange(history.day_number.max(initial=0) + 1))  # a lookup is faster
    return history.sum(logarithms.take(history.day_number))


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def compute_fidelity(history: History, *, alpha: UnitInterval = 0.5) -> Weights:
    """A blend of breadth (distinct tracks) and engagement."""
    return alpha * count_tracks(history) + (1 - alpha) * compute_engagement(history)


@about(
    search_space={
        name: {"low": 0, "high": 1}
        for name in ("binary", "playcounts", "daycounts", "trackcounts", "engagement")
    }
)
def blend_signals(
    history: History,
    *,
    binary: NonNegativeFloat = 0.2,
    playcounts: NonNegativeFloat = 0.2,
    daycounts: NonNegativeFloat = 0.2,
    trackcounts: NonNegativeFloat = 0.2,
    engagement: NonNegativeFloat = 0.2,
) -> Weights:
    """A weighted sum of five signals, each divided by its mean over the user's items."""
    coefficients = {
        compute_binary: binary,
        count_plays: playcounts,
        count_days: daycounts,
        count_tracks: trackcounts,
        compute_engagement: engagement,
    }
    users, total = np.unique_inverse(history.user).inverse_indices, np.zeros(len(history))
    for signal, coefficient in coefficients.items():
        if coefficient:  # so that the data need not have the columns of an unused signal
            values = signal(history)
            total += coefficient * values * (np.bincount(users) / np.bincount(users, values))[users]
    return total


SIGNALS = {
    "binary": compute_binary,
    "playcounts": count_plays,
    "daycounts": count_days,
    "trackcounts": count_tracks,
    "engagement": compute_engagement,
    "fidelity": compute_fidelity,
    "blend": blend_signals,
    "rating": compute_rating,
}
