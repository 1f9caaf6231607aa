"""Artists' metrics: how much listening a successful recommendation brought."""

from collections.abc import Callable

import numpy as np

from benchbox import History, Ranking, Weights, about
from benchbox_builtin.references import get_bibtex
from benchbox_builtin.signals import FERRARO, count_days, count_plays, count_tracks


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def compute_mean_plays(ranking: Ranking) -> float | None:
    """Test plays per hit, averaged within and then over items with a hit."""
    return _average_over_items(ranking, count_plays)


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def compute_mean_tracks(ranking: Ranking) -> float | None:
    """Distinct test tracks per hit, averaged within and then over items with a hit."""
    return _average_over_items(ranking, count_tracks)


@about(citation=FERRARO, bibtex=get_bibtex("ferraro2020"))
def compute_mean_days(ranking: Ranking) -> float | None:
    """Test listening days per hit, averaged within and then over items with a hit."""
    return _average_over_items(ranking, count_days)


def _average_over_items(ranking: Ranking, signal: Callable[[History], Weights]) -> float | None:
    values, items = ranking.at_hits(signal), ranking.hit_items
    if not len(values):
        return None
    hits = np.bincount(items)
    return float((values / hits[items]).sum() / np.count_nonzero(hits))
